package lookout

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// post watches one source.
type post struct {
	lookout  *Lookout
	source   *topology.Node
	replicas []*replica
	stop     context.CancelFunc

	mu      sync.Mutex
	open    map[topology.NodeID]slot.Set // by target
	targets map[topology.NodeID]*topology.Node
}

// replica is a node that may become the heir.
type replica struct {
	*topology.Node
	conn    *node.Conn
	marking sync.Mutex // so that only the first marks are judged

	// last is its last reading as a replica, and deletions the DELs that ctl has caused there since.
	// They are under the post's lock.
	last      *node.Reading
	read      time.Time
	readAt    int64 // its offset then
	deletions int64

	lookedAt int64 // its offset at the watcher's last look
}

func startPost(ctx context.Context, l *Lookout, source *topology.Node, replicas []*topology.Node) *post {
	p := &post{lookout: l, source: source, open: map[topology.NodeID]slot.Set{}, targets: map[topology.NodeID]*topology.Node{}}
	for _, n := range replicas {
		p.replicas = append(p.replicas, &replica{Node: n, conn: l.Cluster.To(n)})
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go p.awaitDemotion(ctx)
	for _, r := range p.replicas {
		go p.watch(ctx, r)
	}
	return p
}

func (p *post) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *post) release(slots slot.Set) {
	for target, its := range p.open {
		if p.open[target] = its.Minus(slots); p.open[target].Empty() {
			delete(p.open, target)
		}
	}
}

func (p *post) hasOpenSlots() (open bool) {
	p.update(func() { open = len(p.open) > 0 })
	return open
}

// awaitDemotion hears of a planned failover at the same moment as the clients, if the user may run WAIT.
func (p *post) awaitDemotion(ctx context.Context) {
	conn := p.lookout.Cluster.To(p.source)
	var err error
	for err == nil && ctx.Err() == nil {
		err = conn.AwaitDemotion(ctx, time.Second)
	}
	if ctx.Err() == nil && !node.IsUnavailable(err) {
		p.markHeir(ctx)
	}
}

const (
	betweenLooks    = 10 * time.Millisecond
	betweenReadings = 50 * time.Millisecond  // of the counts of commands, which cost five times as much
	betweenPauses   = 100 * time.Millisecond // an election takes at least five times as long
	// pauseFor soon ends if ctl is killed.
	pauseFor = 500 * time.Millisecond
)

// watch reads a replica for as long as slots are open. That often sees a promotion before the old
// primary does, and leaves little that it has replicated to blur the count of its clients' writes.
func (p *post) watch(ctx context.Context, r *replica) {
	var hold hold
	defer hold.release(context.WithoutCancel(ctx), r)
	for wait.Sleep(ctx, betweenLooks) == nil && !p.lookout.Cluster.IsClosed() {
		if !p.hasOpenSlots() {
			hold.release(ctx, r)
			continue
		}
		stream, err := p.look(ctx, r)
		switch {
		case err != nil:
			_ = wait.Sleep(ctx, betweenPauses) // it takes no writes either
		case stream.IsPrimary:
			p.mark(ctx, r)
			return
		case stream.LinkUp: // a pause would keep its primary's writes from it too
			hold.release(ctx, r)
		default:
			hold.renewIfDue(ctx, r, p.source)
		}
	}
}

// look also takes a reading if one is due, or if the stream has come to rest since the last, as it does
// when a planned failover begins.
func (p *post) look(ctx context.Context, r *replica) (topology.Replication, error) {
	var read time.Time
	var readAt int64
	p.update(func() { read, readAt = r.read, r.readAt })
	if time.Since(read) > betweenReadings {
		return p.read(ctx, r)
	}
	quick, cancel := context.WithTimeout(ctx, p.lookout.Cluster.ConnectTimeout)
	defer cancel()
	stream, err := r.conn.Stream(quick)
	hasComeToRest := stream.Offset == r.lookedAt && stream.Offset != readAt
	if r.lookedAt = stream.Offset; err == nil && hasComeToRest && !stream.IsPrimary {
		return p.read(ctx, r)
	}
	return stream, err
}

func (p *post) read(ctx context.Context, r *replica) (topology.Replication, error) {
	ctx, cancel := context.WithTimeout(ctx, p.lookout.Cluster.ConnectTimeout)
	defer cancel()
	reading, err := r.conn.ReadBriefly(ctx)
	if err != nil {
		return topology.Replication{}, err
	}
	stream := reading.Stream()
	if !stream.IsPrimary {
		p.update(func() { r.last, r.read, r.readAt, r.deletions = &reading, time.Now(), stream.Offset, 0 })
	}
	return stream, nil
}

// hold is a pause of the writes of a replica whose primary is dead, which lasts past its election. No
// client can then write before the marks are in place. The user may not be allowed to.
type hold struct {
	tried  time.Time
	paused bool
}

func (h *hold) renewIfDue(ctx context.Context, r *replica, source *topology.Node) {
	if time.Since(h.tried) < betweenPauses {
		return
	}
	h.tried = time.Now()
	status, err := r.conn.Status(ctx)
	if err != nil {
		return
	}
	if m := status.View.Member(source.ID); m == nil || !m.Failing() || m.Answering {
		h.release(ctx, r)
		return
	}
	h.paused = r.conn.PauseWrites(ctx, pauseFor) == nil || h.paused
}

func (h *hold) release(ctx context.Context, r *replica) {
	if h.paused {
		h.paused = false
		_ = r.conn.ResumeWrites(ctx) // the pause also ends by itself
	}
}

// markHeir does not ask which replica has been promoted, as that would take a round trip. The others
// refuse the marks.
func (p *post) markHeir(ctx context.Context) {
	var all sync.WaitGroup
	for _, r := range p.replicas {
		all.Go(func() { p.mark(ctx, r) })
	}
	all.Wait()
}

// mark reports no error: the next round would find the slots unmarked, and call Reopen.
func (p *post) mark(ctx context.Context, r *replica) {
	r.marking.Lock()
	defer r.marking.Unlock()
	var open map[topology.NodeID]slot.Set
	var last *node.Reading
	var own continuity.Own
	p.update(func() {
		open, last = maps.Clone(p.open), r.last
		own.Calls = map[string]int64{"del": r.deletions}
	})
	if len(open) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.lookout.Cluster.ConnectTimeout)
	defer cancel()
	heir, err := r.conn.Reopen(ctx, open)
	if err != nil || heir.Slots.Empty() {
		return
	}
	if last != nil {
		heir.Earlier, heir.Now = new(last.Mark(ctx)), heir.Now.Without(own)
	}
	if heir.MayHaveTakenWrites() {
		p.lookout.harm(r.String(), p.withMovedKeys(ctx, open, heir.Now.Keys.DBs()).Intersect(heir.Slots))
	} else if counts, err := r.conn.CountKeys(ctx, heir.Slots); err == nil {
		// From now on it creates no key in them, so where it has none, it can take no write either.
		p.lookout.Ledger.Acquit(heir.Slots.Minus(slot.KeysOf(counts)))
	}
	p.update(func() { p.release(heir.Slots) })
}

// withMovedKeys leaves out the slots of which the target has no key, where an heir can miss none.
func (p *post) withMovedKeys(ctx context.Context, open map[topology.NodeID]slot.Set, dbs []topology.DB) (slots slot.Set) {
	for id, its := range open {
		var target *topology.Node
		p.update(func() { target = p.targets[id] })
		if counts, err := p.lookout.Cluster.To(target).CountEverywhere(ctx, dbs, its); err == nil {
			its = slot.KeysOf(counts)
		}
		slots = slots.Union(its)
	}
	return slots
}
