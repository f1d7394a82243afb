package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// Options is what to compare the cluster with.
type Options struct {
	Source     *discover.Cluster
	SourceAddr topology.Addr // a standalone server, or a member of a cluster
	Match      string        // empty for every key
}

// Run scans the source for keys that the cluster lacks or has otherwise, and then the cluster for
// keys that the source lacks. If it fails part-way, the report has what it found until then.
func (o Options) Run(ctx context.Context, s *operation.Session) (*Report, error) {
	target, err := openCluster(ctx, "the cluster", s.Cluster)
	if err != nil {
		return nil, err
	}
	source, err := openSource(ctx, o.Source, o.SourceAddr)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(target.servers, func(t *server) bool { return t.vitals.RunID == source.servers[0].vitals.RunID }) {
		return nil, failure.Refused.Errorf("%s is a member of this cluster, which would be compared with itself", o.SourceAddr).
			Next("give --with a server outside the cluster")
	}
	t, memory := newTally(), semaphore.NewWeighted(mostBytesHeld)
	w := walk{match: o.Match, events: s.Events, total: max(source.keys()+target.keys(), 1)}
	err = w.run(ctx, source, target, func(ctx context.Context, from, to *server, db topology.DB, keys []node.Key) error {
		return pair{from, to, db, t, memory}.compareValues(ctx, keys)
	})
	if err == nil {
		err = w.run(ctx, target, source, func(ctx context.Context, from, to *server, db topology.DB, keys []node.Key) error {
			return pair{to, from, db, t, memory}.findExtra(ctx, keys)
		})
	}
	if err == nil && o.Match == "" {
		t.report.Libraries, err = compareLibraries(ctx, source, target)
	}
	if err == nil {
		err = cmp.Or(source.requireUnchanged(ctx), target.requireUnchanged(ctx))
	}
	if err != nil {
		next := cmp.Or(failure.AdviceOf(err).Text, "compare again when neither side is restarting, failing over or moving slots")
		if node.IsDenied(err) {
			next = "allow the user that command"
		}
		return &t.report, failure.Incomplete.Errorf("the comparison is incomplete: %w", cmp.Or(context.Cause(ctx), err)).Next("%s", next)
	}
	if unread := t.report.Differences[TooBig].Count; unread > 0 {
		return &t.report, failure.Incomplete.Errorf("the comparison is incomplete: reading %s of a module's type would stall a server", text.Count(unread, "key")).
			Next("compare those values with the module's own commands")
	}
	t.report.Complete = true
	return &t.report, nil
}

// walk scans every server of a side at once.
type walk struct {
	match  string
	events event.Observer
	total  int64
	done   atomic.Int64
}

// visitor gets keys that from has listed, and that belong on to.
type visitor func(ctx context.Context, from, to *server, db topology.DB, keys []node.Key) error

func (w *walk) run(ctx context.Context, scanned, other *side, visit visitor) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, from := range scanned.servers {
		group.Go(func() error {
			for _, db := range from.vitals.Keys.DBs() {
				if err := w.scan(ctx, from, db, other, visit); err != nil {
					return fmt.Errorf("database %d: %w", db, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (w *walk) scan(ctx context.Context, from *server, db topology.DB, other *side, visit visitor) error {
	// A database that grows faster than it is read must not hold the scan forever.
	const mostGrowth, slack = 10, 1_000_000
	var cursor node.Cursor
	for listed := int64(0); listed <= mostGrowth*from.vitals.Keys[db]+slack; {
		keys, next, looked, err := from.scan(ctx, db, cursor, w.match)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		for to, keys := range other.byOwner(keys) {
			group.Go(func() error { return visit(ctx, from, to, db, keys) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if listed += int64(len(keys)); w.match == "" {
			looked = int64(len(keys))
		}
		w.events.Progress(event.Progress{Keys: min(w.done.Add(looked), w.total), TotalKeys: w.total})
		if cursor = next; cursor == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s gains keys faster than they can be read", from.conn.Addr())
}
