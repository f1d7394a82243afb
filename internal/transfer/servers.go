package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// Servers is a standalone server, or a cluster, as a source.
type Servers struct {
	Cluster *discover.Cluster
	Seed    topology.Addr
	Match   string // a SCAN pattern, or "" for every key

	start *topology.Snapshot // of one node, for a standalone server
	nodes []*topology.Node   // those that have keys
	dbs   []topology.DB
	job   *Job
}

// A server counts the replies that it has yet to send against its maxmemory.
const roomToRead, ampleRoom = 1 << 20, 16 << 20

func (s *Servers) String() string { return s.Seed.String() }

func (s *Servers) conn(n *topology.Node) *node.Conn {
	if n.Clustered {
		return s.Cluster.To(n)
	}
	return s.Cluster.At(s.Seed, "")
}

func (s *Servers) examine(ctx context.Context, j *Job) (contents, error) {
	held := contents{keys: topology.Keyspace{}}
	if err := s.findNodes(ctx, j.Snapshot); err != nil {
		return held, err
	}
	for _, n := range s.nodes {
		if n.Memory.Evicts() && !n.Memory.IsCache && n.Memory.Max-n.Memory.Used < roomToRead {
			return held, failure.Refused.Errorf("the source %s is at its maxmemory, so reading from it would make it evict keys", n).
				Advise(guard.OrCache(n.Memory, "raise its maxmemory by "+text.Bytes(ampleRoom)+" for the import"))
		}
		if !n.Replication.IsPrimary && !n.Replication.LinkUp {
			j.Risks = append(j.Risks, "the source is a replica that has lost the link to its primary, so its keys may be out of date")
		}
		for db, keys := range n.Keys {
			held.keys[db] += keys
		}
		held.bytes += n.Memory.Data
		if len(n.Libraries) > 0 {
			dump, err := s.conn(n).DumpLibraries(ctx)
			if err != nil && !node.IsDenied(err) {
				return held, err
			}
			held.libraries = append(held.libraries, libraries{n.Libraries, dump})
		}
	}
	hidden := slices.ContainsFunc(s.nodes, func(n *topology.Node) bool { return n.Libraries == nil && n.MayHaveLibraries() })
	if hidden || slices.ContainsFunc(held.libraries, func(l libraries) bool { return l.payload == "" }) {
		j.Left, held.libraries = append(j.Left, "the function libraries, which the source does not let this user read (FUNCTION LIST and FUNCTION DUMP)"), nil
	}
	s.job, s.dbs, held.writers = j, held.keys.DBs(), s.nodes
	return held, nil
}

func (s *Servers) findNodes(ctx context.Context, target *topology.Snapshot) (err error) {
	conn, n := s.Cluster.At(s.Seed, ""), &topology.Node{Member: topology.Member{Addr: s.Seed}}
	if n.Vitals, err = conn.Vitals(ctx); err == nil && !n.Clustered {
		err = conn.Inspect(ctx, n)
	}
	if err != nil {
		return failure.Unreachable.Errorf("the source %s", s.Cluster.FaultOf(err).Detail).Next("check --from, --from-user and --from-pass")
	}
	if !n.Clustered {
		s.nodes = []*topology.Node{n}
		s.start = topology.NewSnapshot(s.nodes)
		return requireWholeSource(n.Vitals)
	}
	if s.start, err = servingSnapshot(ctx, s.Cluster); err != nil {
		return failure.KindOf(err).Errorf("in the source, %w", err).Next("run ctl check on the source, and resolve what it finds")
	}
	if slices.ContainsFunc(s.start.Nodes, func(n *topology.Node) bool { return target.Node(n.ID) != nil }) {
		return failure.Refused.Errorf("the source is a member of the same cluster").Next("give another cluster, or a standalone server")
	}
	if open := s.start.Open(); !open.Empty() {
		return failure.Refused.Errorf("the source is moving %s", open.Phrase()).Next("wait for that to end")
	}
	s.nodes = s.start.Owners()
	return nil
}

// requireWholeSource refuses a replica that does not have its primary's keys yet, or is replacing them.
func requireWholeSource(v topology.Vitals) error {
	if v.Replication.NeverLinked || v.Replication.Syncing {
		return failure.Refused.Errorf("the source is a replica that has not finished syncing").Next("wait for it, or import from its primary")
	}
	return nil
}

// requireWholeScan fails if a scan may have missed keys. A cursor means something else to another process.
func requireWholeScan(n *topology.Node, now topology.Vitals) error {
	change := markOf(n, now).Since(continuity.Of(n))
	// A standalone server keeps its keys where they are through a change of role, unless it syncs afresh.
	if change.Restarted || (change.Replaced && (n.Clustered || change.Writes != continuity.Kept)) {
		return fmt.Errorf("the source %s has restarted or been replaced, so some of its keys may have been skipped", n)
	}
	if evicted := change.Evicted; evicted > 0 && !now.Memory.IsCache {
		return failure.Incomplete.Errorf("the source %s has evicted %s, which may not have been copied", n, text.Count(evicted, "key")).
			Next("raise its maxmemory, and run the import again for the rest")
	}
	return requireWholeSource(now)
}

// finish makes sure that no key can have slipped past the scans, and looks for clients' writes.
func (s *Servers) finish(ctx context.Context, r *Result) error {
	if s.nodes[0].Clustered {
		if err := s.requireSameSlots(ctx); err != nil {
			return err
		}
	}
	var remaining int64
	for _, n := range s.nodes {
		now, err := s.conn(n).Mark(ctx)
		if err = cmp.Or(err, requireWholeScan(n, now.Vitals)); err != nil {
			return err
		}
		now.Node = n.ID
		activity := now.Since(continuity.Of(n))
		if n.Clustered && activity.Asked+activity.Arrived > 0 {
			return errors.New("keys have moved between the source's nodes, so some may have been skipped")
		}
		if !s.job.Options.Move {
			r.SourceWritten = r.SourceWritten || activity.Wrote
			continue
		}
		for _, db := range now.Keys.DBs() {
			if slices.Contains(s.dbs, db) && !slices.Contains(s.job.dbs, db) { // it has been named already
				continue
			}
			if err := s.scan(ctx, n, db, mostScanned, func(keys []node.Key) error { remaining += int64(len(keys)); return nil }); err != nil {
				return err
			}
		}
	}
	if unseen := remaining - r.LeftKeys; unseen > 0 {
		r.SourceWritten = true
		r.LeftKeys, r.Left = remaining, append(r.Left, text.Count(unseen, "key")+" that clients wrote to the source meanwhile")
	}
	return nil
}

func (s *Servers) requireSameSlots(ctx context.Context) error {
	end, err := s.Cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	for _, n := range s.nodes {
		if now := end.Node(n.ID); now == nil || continuity.Of(now).Since(continuity.Of(n)).SlotsMoved {
			return fmt.Errorf("the slots of the source %s have moved, so some of their keys may have been skipped", n)
		}
	}
	return nil
}
