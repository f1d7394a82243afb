// Package transfer loads keys into a cluster from RDB files, a standalone server or another cluster.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Options is what happens to keys.
type Options struct {
	Move     bool // delete each key from the source once the cluster has it
	Replace  bool // overwrite keys that the cluster has with another value
	ReadOnly bool // make no check that takes a write command
	Limits   schedule.Options
}

// Source is where keys come from.
type Source interface {
	fmt.Stringer
	// examine says what the source holds, and makes the checks that are particular to it.
	examine(context.Context, *Job) (contents, error)
	// send gives every key to the sink. It may be called again.
	send(context.Context, *sink) error
	// finish checks the source once the cluster has its keys.
	finish(context.Context, *Result) error
}

// contents is what the cluster must be able to take from a source.
type contents struct {
	keys      topology.Keyspace
	bytes     int64
	writers   []*topology.Node // the servers whose formats the values are in
	libraries []libraries
}

// Job is a transfer that has passed its checks.
type Job struct {
	Options     Options
	Source      Source
	Snapshot    *topology.Snapshot
	Keys, Bytes int64
	Eviction    guard.Eviction
	// Left is what is known beforehand to stay behind, and Risks what else the operator should know.
	Left, Risks []string

	cluster    *discover.Cluster
	dbs        []topology.DB
	libraries  []libraries
	clockAhead time.Duration // of the primary whose clock is furthest behind
}

// Prepare looks at the source and the cluster, and changes neither.
func Prepare(ctx context.Context, cluster *discover.Cluster, source Source, o Options) (*Job, error) {
	snap, err := servingSnapshot(ctx, cluster)
	if err != nil {
		return nil, err
	}
	j := &Job{Options: o, Source: source, Snapshot: snap, cluster: cluster}
	if err := j.readClocks(ctx); err != nil {
		return nil, err
	}
	held, err := source.examine(ctx, j)
	if err != nil {
		return nil, err
	}
	j.Bytes = held.bytes
	j.chooseLibraries(held.libraries)
	if err := j.chooseDatabases(ctx, held.keys); err != nil {
		return nil, err
	}
	if err := j.planEviction(); err != nil {
		return nil, err
	}
	return j, cmp.Or(wait.All(snap.Owners(), func(n *topology.Node) error { return j.requireStorage(ctx, held.writers, n) })...)
}

// planEviction takes the keys to be spread evenly over the slots. It refuses a cluster whose nodes
// are all full caches unless that is accepted, since the very first key would make one evict.
func (j *Job) planEviction() error {
	owners := j.Snapshot.Owners()
	for _, n := range owners {
		share := func(total int64) int64 { return total * int64(n.Slots.Len()) / slot.Count }
		j.Eviction.Add(n, share(j.Keys), share(j.Bytes))
	}
	hasRoom := func(n *topology.Node) bool {
		return !n.Memory.Evicts() || n.Memory.RoomBelow(guard.FullWhenOpening) > 0
	}
	if j.Keys == 0 || slices.ContainsFunc(owners, hasRoom) {
		return nil
	}
	n := owners[0]
	return guard.NoRoom(failure.Refused, n, n.Memory, j.Bytes/int64(len(owners)), guard.FullWhenOpening).
		Advise(guard.OrCache(n.Memory, "raise maxmemory"))
}

// servingSnapshot refuses a cluster in which some slot's keys are not all with one live primary.
func servingSnapshot(ctx context.Context, cluster *discover.Cluster) (*topology.Snapshot, error) {
	snap, findings, err := cluster.Diagnose(ctx, discover.Full)
	for _, f := range findings.Where(health.Finding.IsError) {
		if (!f.Slots.Empty() && f.Code != health.WritesRefused && f.Code != health.NoFailover) || f.Code == health.ClusterDown {
			return nil, guard.Refusal(f)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := requireOwners(snap); err != nil {
		return nil, failure.Refused.Errorf("%w", err).Next("see what is wrong").Run("check")
	}
	return snap, nil
}

func requireOwners(snap *topology.Snapshot) error {
	for _, n := range snap.Owners() {
		if !n.Live() {
			return fmt.Errorf("%s %s", n, n.Fault.Detail)
		}
	}
	if uncovered := snap.Uncovered(); !uncovered.Empty() {
		return fmt.Errorf("no primary has %s", uncovered.Phrase())
	}
	return nil
}

func (j *Job) readClocks(ctx context.Context) error {
	for i, n := range j.Snapshot.Owners() {
		now, err := j.cluster.To(n).Vitals(ctx)
		if err != nil {
			return failure.Refused.Errorf("cannot read the state of %s: %s", n, node.Cause(err)).Next("allow the user INFO, if it is denied")
		}
		if ahead := time.Until(time.UnixMilli(int64(now.Clock))); now.Clock != 0 && (i == 0 || ahead < j.clockAhead) {
			j.clockAhead = ahead
		}
	}
	return nil
}

// clock is the cluster's time, by which keys expire.
func (j *Job) clock() topology.UnixMilli {
	return topology.UnixMilli(time.Now().Add(j.clockAhead).UnixMilli())
}

func (j *Job) checker() destination.Checker {
	return destination.Checker{Pool: j.cluster.Pool, Snapshot: j.Snapshot, ReadOnly: j.Options.ReadOnly}
}

// chooseDatabases leaves out those that no node has, and refuses one that only some have.
func (j *Job) chooseDatabases(ctx context.Context, keys topology.Keyspace) error {
	var nodes []*topology.Node
	for _, n := range j.Snapshot.Owners() {
		nodes = append(nodes, j.Snapshot.LiveShardOf(n)...)
	}
	for _, db := range keys.DBs() {
		errs := wait.All(nodes, func(n *topology.Node) error {
			return j.checker().RequireDatabases(ctx, j.Source, n, topology.Keyspace{db: 1})
		})
		if !slices.ContainsFunc(errs, func(err error) bool { return failure.KindOf(err) != failure.Refused }) {
			j.Left = append(j.Left, fmt.Sprintf("database %d (%s), which the cluster does not have", db, text.Count(keys[db], "key")))
			continue
		}
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		j.dbs, j.Keys = append(j.dbs, db), j.Keys+keys[db]
	}
	return nil
}

func (j *Job) requireStorage(ctx context.Context, writers []*topology.Node, n *topology.Node) error {
	for _, replica := range j.Snapshot.ReplicasOf(n.ID) {
		if j.Options.Move && !replica.InSync() {
			return failure.Refused.Errorf("replica %s of %s is not in sync, and --move deletes only what the replicas have", replica, n).
				Next("get that replica in sync or remove it, or leave out --move")
		}
	}
	for _, member := range j.Snapshot.LiveShardOf(n) {
		for _, writer := range writers {
			if err := guard.RequireCompatible(writer, member); err != nil {
				return err
			}
		}
	}
	// The replicas are compared with their primary too, which covers the modules that a file does not name.
	return cmp.Or(j.checker().RequireStorage(ctx, n, n), j.checker().RequireCommands(ctx, n, "restore", "select"))
}

// bigValue checks a value by the rule that a move has for a key that goes whole.
func (j *Job) bigValue(k node.Key, isFlat bool) guard.Oversized {
	s := slot.ForKey(k.Name)
	return guard.Oversized{
		Slot: s, Key: k.Name, Bytes: k.Bytes, Limit: guard.KeyLimit(j.Snapshot, j.Snapshot.OwnerOf(s)),
		Stall: guard.Stall(k.Bytes, isFlat), MaxStall: j.Options.Limits.MaxKeyStall,
	}
}
