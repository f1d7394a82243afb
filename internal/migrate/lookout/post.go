package lookout

import (
	"context"
	"sync"
	"sync/atomic"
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
	replicas []*topology.Node
	stop     context.CancelFunc
	parked   atomic.Bool // a request on the source will tell of its demotion

	mu       sync.Mutex                   // held while an heir is marked
	open     map[topology.NodeID]slot.Set // by target
	targets  map[topology.NodeID]*topology.Node
	readings map[topology.NodeID]*reading
}

// reading is a replica's last mark, and the DELs that ctl has caused there since.
type reading struct {
	mark      continuity.Mark
	deletions int64
}

func startPost(ctx context.Context, l *Lookout, source *topology.Node, replicas []*topology.Node) *post {
	p := &post{
		lookout: l, source: source, replicas: replicas,
		open: map[topology.NodeID]slot.Set{}, targets: map[topology.NodeID]*topology.Node{}, readings: map[topology.NodeID]*reading{},
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.parked.Store(true)
	go p.awaitDemotion(ctx)
	for _, replica := range replicas {
		go p.watch(ctx, replica)
	}
	return p
}

func (p *post) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *post) saw(m continuity.Mark) {
	if !m.Replication.IsPrimary {
		p.readings[m.Node] = &reading{mark: m}
	}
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

// awaitDemotion is the first sign of a planned failover, even while ctl is waiting for something else.
func (p *post) awaitDemotion(ctx context.Context) {
	conn := p.lookout.Cluster.To(p.source)
	var err error
	for err == nil && ctx.Err() == nil {
		err = conn.AwaitDemotion(ctx, time.Second)
	}
	p.parked.Store(false)
	if ctx.Err() == nil && !node.IsUnavailable(err) {
		p.markHeir(ctx)
	}
}

const (
	betweenReadings = 100 * time.Millisecond // an election takes at least five times as long
	betweenGlances  = 5 * time.Millisecond
	// pauseFor outlasts a few readings, and soon ends if ctl is killed.
	pauseFor = 500 * time.Millisecond
)

// watch looks at one replica for as long as the post stands, and often if nothing else would tell.
func (p *post) watch(ctx context.Context, replica *topology.Node) {
	conn := p.lookout.Cluster.To(replica)
	read, paused := time.Now(), false
	defer func() {
		if paused {
			_ = conn.ResumeWrites(context.WithoutCancel(ctx)) // the pause also ends by itself
		}
	}()
	for wait.Sleep(ctx, betweenGlances) == nil && !p.lookout.Cluster.IsClosed() {
		due := time.Since(read) >= betweenReadings
		if !p.hasOpenSlots() || (!due && p.parked.Load() && !paused) {
			if paused && !p.hasOpenSlots() {
				paused = conn.ResumeWrites(ctx) != nil
			}
			continue
		}
		stream, err := conn.Stream(ctx)
		switch {
		case err != nil:
			_ = wait.Sleep(ctx, betweenReadings) // it takes no writes either
		case stream.IsPrimary:
			p.markHeir(ctx)
			return
		case due:
			read, paused = time.Now(), p.holdIfDue(ctx, conn) || paused
		}
	}
}

// holdIfDue pauses the writes of a replica that is about to be elected, if the user may. No client can
// then write before the marks are in place.
func (p *post) holdIfDue(ctx context.Context, conn *node.Conn) (paused bool) {
	status, err := conn.Status(ctx)
	if err != nil {
		return false
	}
	source := status.View.Member(p.source.ID)
	if source == nil || !source.Failing() || source.Answering {
		return false
	}
	p.parked.Store(false)
	p.update(func() { p.saw(status.Mark) })
	return conn.PauseWrites(ctx, pauseFor) == nil
}

// markHeir does not ask which replica has been promoted, as that would take a round trip. The others
// refuse the marks. If it fails, the next round finds the slots unmarked, and calls Reopen.
func (p *post) markHeir(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, p.lookout.Cluster.ConnectTimeout)
	defer cancel()
	for i, r := range wait.All(p.replicas, func(n *topology.Node) node.Reopened {
		reopened, _ := p.lookout.Cluster.To(n).Reopen(ctx, p.open)
		return reopened
	}) {
		if r.Slots.Empty() {
			continue
		}
		if last := p.readings[r.Now.Node]; last != nil {
			r.Earlier = &last.mark
			r.Now = r.Now.Without(continuity.Own{Calls: map[string]int64{"del": last.deletions}})
		}
		mayHaveTakenWrites := r.MayHaveTakenWrites()
		if mayHaveTakenWrites {
			p.lookout.harm(p.replicas[i].String(), p.withMovedKeys(ctx, r.Slots, r.Now.Keys.DBs()))
		}
		// From now on it creates no key in them, so where it has none, it can take no write either.
		if counts, err := p.lookout.Cluster.To(p.replicas[i]).CountKeys(ctx, r.Slots); err == nil && !mayHaveTakenWrites {
			p.lookout.Ledger.Acquit(r.Slots.Minus(slot.KeysOf(counts)))
		}
		p.release(r.Slots)
	}
}

// withMovedKeys leaves out the slots of which the target has no key, where an heir can miss none.
func (p *post) withMovedKeys(ctx context.Context, slots slot.Set, dbs []topology.DB) slot.Set {
	for target, its := range p.open {
		counts, err := p.lookout.Cluster.To(p.targets[target]).CountEverywhere(ctx, dbs, its)
		if err == nil {
			slots = slots.Minus(its.Minus(slot.KeysOf(counts)))
		}
	}
	return slots
}
