// Package transfer copies or moves the keys of a standalone server into a cluster.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Options is what happens to keys.
type Options struct {
	Move     bool // delete each key from the source once the cluster has it
	Replace  bool // overwrite keys that the cluster has with another value
	ReadOnly bool // make no check that takes a write command
}

// Job is an import that has passed its checks.
type Job struct {
	Options
	Keys, Bytes int64
	from        *topology.Node // the source, as it was at the start
	dbs         []topology.DB
	libraries   bool // copy the source's function libraries
	left        []string
	source      *node.Conn
	pool        *node.Pool
	snap        *topology.Snapshot
}

// Result is what an import did.
type Result struct {
	Imported  int64    `json:"imported"`
	Present   int64    `json:"already_present"` // with the same value
	LeftKeys  int64    `json:"left_behind"`
	Left      []string `json:"left_reasons"` // cut to the first few keys
	Libraries bool     `json:"-"`            // a primary's function libraries have changed
}

// Prepare looks at the source and the cluster, and changes neither.
func Prepare(ctx context.Context, source *node.Conn, pool *node.Pool, snap *topology.Snapshot, findings health.Findings, o Options) (*Job, error) {
	from := &topology.Node{Member: topology.Member{Addr: source.Addr()}}
	var err error
	if from.Vitals, err = source.Vitals(ctx); err == nil {
		err = source.Inspect(ctx, from)
	}
	if err != nil {
		return nil, failure.Unreachable.Errorf("the source %s", pool.FaultOf(err).Detail).Next("check --from, --from-user and --from-pass")
	}
	if from.Clustered {
		return nil, failure.Refused.Errorf("the source is in cluster mode").Next("give a standalone server")
	}
	if err := requireWholeSource(from.Vitals); err != nil {
		return nil, err
	}
	for _, f := range findings.Where(health.Finding.IsError) {
		if (!f.Slots.Empty() && f.Code != health.WritesRefused) || f.Code == health.ClusterDown {
			return nil, guard.Refusal(f)
		}
	}
	job := &Job{Options: o, Keys: from.Keys.Total(), Bytes: from.Memory.Data, from: from, source: source, pool: pool, snap: snap}
	job.chooseDatabases(ctx)
	job.chooseLibraries()
	return job, job.requireStorage(ctx)
}

func (j *Job) checker() destination.Checker {
	return destination.Checker{Pool: j.pool, Snapshot: j.snap, ReadOnly: j.ReadOnly}
}

// chooseDatabases leaves out those that no primary has. One that only some have is refused later.
func (j *Job) chooseDatabases(ctx context.Context) {
	for _, db := range j.from.Keys.DBs() {
		errs := wait.All(j.snap.Owners(), func(n *topology.Node) error {
			return j.checker().RequireDatabases(ctx, j.from, n, topology.Keyspace{db: 1})
		})
		if slices.ContainsFunc(errs, func(err error) bool { return failure.KindOf(err) != failure.Refused }) {
			j.dbs = append(j.dbs, db)
		} else {
			j.left = append(j.left, fmt.Sprintf("database %d (%s), which the cluster does not have", db, text.Count(j.from.Keys[db], "key")))
		}
	}
}

func (j *Job) chooseLibraries() {
	if !j.from.MayHaveLibraries() {
		return
	}
	if j.from.Libraries == nil {
		j.left = append(j.left, "the function libraries, which the source does not let this user read (FUNCTION LIST and FUNCTION DUMP)")
		return
	}
	for _, n := range j.snap.LivePrimaries() {
		for name, digest := range j.from.Libraries {
			if existing := n.Libraries[name]; !j.Replace && ((existing != "" && existing != digest) || (n.Libraries == nil && n.MayHaveLibraries())) {
				j.left = append(j.left, "the function libraries, because the cluster has different ones of those names")
				return
			}
		}
	}
	j.libraries = true
}

func (j *Job) requireStorage(ctx context.Context) error {
	from := *j.from
	from.Keys = topology.Keyspace{slices.Max(j.dbs): 1}
	return cmp.Or(wait.All(j.snap.Owners(), func(n *topology.Node) error {
		for _, replica := range j.snap.ReplicasOf(n.ID) {
			if j.Move && !replica.InSync() {
				return failure.Refused.Errorf("replica %s of %s is not in sync, and --move deletes only what the replicas have", replica, n).
					Next("mend or remove that replica, or leave out --move")
			}
		}
		if err := j.checker().RequireStorage(ctx, &from, n); err != nil {
			return err
		}
		return j.checker().RequireCommands(ctx, n, "restore", "select")
	})...)
}

// Run imports, and fails if anything is left behind. progress hears how many keys it has dealt with.
func (j *Job) Run(ctx context.Context, progress func(int64), waiting func(error)) (Result, error) {
	r := &runner{Job: j, Result: Result{Left: append([]string{}, j.left...)}, owners: plan.LayoutOf(j.snap).Owners(), added: map[topology.NodeID]int64{}}
	r.watcher = destination.Watcher{Pool: j.pool, Start: j.snap, Patience: guard.Patience(j.snap), Waiting: waiting}
	for _, n := range j.snap.LivePrimaries() {
		if j.libraries {
			r.Libraries = r.Libraries || !maps.Equal(n.Libraries, j.from.Libraries)
			if err := j.pool.To(n).CopyLibrariesFrom(ctx, j.source); err != nil {
				return r.Result, fmt.Errorf("copying function libraries: %w", err)
			}
		}
	}
	var err error
	for i := 0; i < len(j.dbs) && err == nil; i++ {
		err = r.importDB(ctx, j.dbs[i], progress)
	}
	if err == nil {
		err = r.verify(ctx)
	}
	if err != nil {
		return r.Result, failure.Incomplete.Errorf("the import stopped: %w", err).Next("mend that and run it again; keys that are there already are skipped")
	}
	if len(r.Left) > 0 {
		return r.Result, failure.Incomplete.Errorf("not everything was imported: %s", r.Left[0]).
			Next("the source still has all that was left; --replace overwrites what the cluster has under the same name")
	}
	return r.Result, nil
}
