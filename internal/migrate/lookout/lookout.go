// Package lookout marks a source's heir. A Redis replica does not learn of its primary's marks, so once
// it is promoted, it takes the keys that have moved for missing, and lets clients create them afresh.
//
// The lookout marks the heir in one round trip from the first sign, and records the slots as harmed
// unless no client can have written until then.
package lookout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
)

// Lookout watches the sources of one run. It is safe for concurrent use.
type Lookout struct {
	Cluster *discover.Cluster
	Ledger  *ledger.Ledger
	Notice  func(event.Notice)

	mu      sync.Mutex
	posts   map[topology.NodeID]*post
	glances sync.Map // the first Promotion that was read of each unwatched heir, by its run id
}

// Cover watches slots that the target is importing, until Release.
func (l *Lookout) Cover(ctx context.Context, snap *topology.Snapshot, source, target *topology.Node, slots slot.Set) {
	p := l.postOf(ctx, snap, source)
	if p == nil {
		return
	}
	for _, r := range p.replicas {
		unread := false
		p.update(func() { unread = r.last == nil })
		if unread && r.InSync() {
			_, _ = p.read(ctx, r) // without a reading, any sign of a write is taken for one
		}
	}
	p.update(func() {
		p.open[target.ID] = p.open[target.ID].Union(slots)
		p.targets[target.ID] = target
	})
}

// Migrated counts a MIGRATE that has moved keys, which the source's replicas run as a DEL. One that
// was sent before a replica was read may be in that reading.
func (l *Lookout) Migrated(source *topology.Node, sent time.Time) {
	p := l.existing(source.ID)
	if p == nil {
		return
	}
	p.update(func() {
		for _, r := range p.replicas {
			if sent.After(r.read) {
				r.deletions++
			}
		}
	})
}

// Release ends the watch of slots that have changed owner.
func (l *Lookout) Release(source *topology.Node, slots slot.Set) {
	if p := l.existing(source.ID); p != nil {
		p.update(func() { p.release(slots) })
	}
}

// KeepOnly ends the watch of all other slots, and of the sources that then have none.
func (l *Lookout) KeepOnly(slots slot.Set) {
	l.mu.Lock()
	posts := maps.Clone(l.posts)
	l.mu.Unlock()
	for id, p := range posts {
		idle := false
		p.update(func() {
			p.release(slot.All().Minus(slots))
			idle = len(p.open) == 0
		})
		if idle {
			p.stop()
			l.mu.Lock()
			delete(l.posts, id)
			l.mu.Unlock()
		}
	}
}

// Alarm is for a source that has failed a request. It returns once any heir has been marked.
func (l *Lookout) Alarm(ctx context.Context, source *topology.Node) {
	if p := l.existing(source.ID); p != nil {
		p.markHeir(context.WithoutCancel(ctx))
	}
}

// Glance looks at an heir whose promotion nobody may have been watching. It comes before Reopen.
func (l *Lookout) Glance(ctx context.Context, heir *topology.Node) error {
	l.mu.Lock()
	posts := slices.Collect(maps.Values(l.posts))
	l.mu.Unlock()
	for _, p := range posts { // one that was watching knows more
		if slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.ID == heir.ID }) {
			p.markHeir(ctx)
		}
	}
	if _, done := l.glances.Load(heir.RunID); done {
		return nil
	}
	first, err := l.Cluster.To(heir).Promotion(ctx)
	if err == nil {
		l.glances.Store(heir.RunID, first)
	}
	return err
}

// Reopen marks such an heir.
func (l *Lookout) Reopen(ctx context.Context, heir, target *topology.Node, slots slot.Set) error {
	conn := l.Cluster.To(heir)
	status, err := conn.Status(ctx)
	if err != nil {
		return err
	}
	if slots = slots.Minus(slot.KeysOf(status.View.Me().Migrating)); slots.Empty() {
		return nil
	}
	reopened, err := conn.Reopen(ctx, map[topology.NodeID]slot.Set{target.ID: slots})
	if err != nil {
		return err
	}
	glance, _ := l.glances.Load(heir.RunID)
	first, _ := glance.(continuity.Promotion)
	// Since the glance, ctl's own writes and PINGs are in the counts, so a health check would pass for a writer.
	reopened.Clients = slices.DeleteFunc(reopened.Clients, continuity.Client.OnlyPings)
	if reopened.Earlier = &first.Now; first.MayHaveTakenWrites() || reopened.MayHaveTakenWrites() {
		l.harm(heir.String(), slots)
	}
	if unmarked := slots.Minus(reopened.Slots); !unmarked.Empty() {
		return schedule.Passingf("%s has not marked %s as migrating", heir, unmarked.Phrase())
	}
	return nil
}

// harm speaks up at once, because no later run could tell if this one is killed.
func (l *Lookout) harm(heir string, slots slot.Set) {
	if !slots.Empty() {
		l.Ledger.Harm(slots, ledger.Unmarked)
		l.Notice(event.MarksForgotten.Noticef("%s was promoted in the middle of moving %s, and clients may have missed keys there", heir, slots.FullPhrase()))
	}
}

func (l *Lookout) existing(source topology.NodeID) *post {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.posts[source]
}

// postOf is nil for a source that has no replica, or passes its marks on by itself.
func (l *Lookout) postOf(ctx context.Context, snap *topology.Snapshot, source *topology.Node) *post {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.posts[source.ID]; p != nil {
		return p
	}
	replicas := snap.LiveReplicasOf(source.ID)
	if len(replicas) == 0 || source.Server.HoldsMarksInFailover() {
		return nil
	}
	if l.posts == nil {
		l.posts = map[topology.NodeID]*post{}
	}
	l.posts[source.ID] = startPost(ctx, l, source, replicas)
	return l.posts[source.ID]
}
