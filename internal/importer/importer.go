// Package importer copies or moves the keys of a standalone server into a cluster.
package importer

import (
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// Options is what happens to keys.
type Options struct {
	Move    bool // delete each key from the source once the cluster has it
	Replace bool // overwrite keys that the cluster has with another value
}

// Job is an import that has passed its checks.
type Job struct {
	Options
	Keys, Bytes int64
	memory      topology.Memory // of the source
	dbs         []topology.DB
	libraries   bool // copy the source's function libraries
	left        []string
	source      *node.Conn
	pool        *node.Pool
	snap        *topology.Snapshot
}

// Result is what an import did.
type Result struct {
	Imported int64    `json:"imported"`
	Present  int64    `json:"already_present"` // with the same value
	LeftKeys int64    `json:"left_behind"`
	Left     []string `json:"left_reasons"` // cut to the first few keys
}

// Prepare looks at the source and the cluster, and changes neither.
func Prepare(ctx context.Context, source *node.Conn, pool *node.Pool, snap *topology.Snapshot, findings health.Findings, o Options) (*Job, error) {
	vitals, err := source.Vitals(ctx)
	if err != nil {
		return nil, failure.Unreachable.Errorf("the source %s", pool.FaultOf(err).Detail).Next("check --from, --from-user and --from-pass")
	}
	if vitals.Clustered {
		return nil, failure.Refused.Errorf("the source is in cluster mode").Next("give a standalone server")
	}
	for _, f := range findings.Where(health.Finding.IsError) {
		if !f.Slots.Empty() || f.Code == health.ClusterDown {
			return nil, failure.Refused.Errorf("%s", f.Message).Next("%s", f.Advice)
		}
	}
	job := &Job{Options: o, Keys: vitals.Keys.Total(), Bytes: vitals.Memory.Data, memory: vitals.Memory, source: source, pool: pool, snap: snap}
	first := snap.Owners()[0]
	for _, db := range vitals.Keys.DBs() {
		if int64(db) < first.Settings.Int(topology.Databases, 1) {
			job.dbs = append(job.dbs, db)
		} else {
			job.left = append(job.left, fmt.Sprintf("database %d (%s), which the cluster does not have", db, text.Count(vitals.Keys[db], "key")))
		}
	}
	// A user who may not list the source's libraries still gets its keys.
	if libraries, _ := source.Libraries(ctx); len(libraries) > 0 {
		job.libraries = true
		for name, digest := range libraries {
			if existing := first.Libraries[name]; existing != "" && existing != digest && !o.Replace {
				job.libraries = false
			}
		}
		if !job.libraries {
			job.left = append(job.left, "the function libraries, because the cluster has different ones of those names")
		}
	}
	return job, nil
}

// Run imports, and fails if anything is left behind. progress hears how many keys it has dealt with.
func (j *Job) Run(ctx context.Context, progress func(int64)) (Result, error) {
	r := &runner{Job: j, Result: Result{Left: append([]string{}, j.left...)}, owners: plan.LayoutOf(j.snap).Owners()}
	for _, n := range j.snap.LivePrimaries() {
		if j.libraries {
			if err := j.pool.To(n).CopyLibrariesFrom(ctx, j.source); err != nil {
				return r.Result, fmt.Errorf("copying function libraries: %w", err)
			}
		}
	}
	for _, db := range j.dbs {
		if err := r.importDB(ctx, db, progress); err != nil {
			return r.Result, failure.Incomplete.Errorf("the import stopped: %w", err).Next("mend that and run it again; keys that are there already are skipped")
		}
	}
	if len(r.Left) > 0 {
		return r.Result, failure.Incomplete.Errorf("not everything was imported: %s", r.Left[0]).
			Next("the source still has all that was left; --replace overwrites what the cluster has under the same name")
	}
	return r.Result, nil
}
