package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// chaosRun is one move and its fault.
type chaosRun struct {
	*chaos
	fault           chaosFault
	target          int      // a shard
	slots, moving   slot.Set // those asked for, and those of them that the target lacks
	victim, replica *testbed.Server
	onTarget        bool
	spent           bool // the cluster has mixed versions or a split shard, so it is judged but not used again

	// Writes count from 1. The move takes at least span of them, so a step up to there must fire.
	span, strikeAt, killAt int
	steps                  map[int]func() // each just before that write
	cuts                   map[int]fate
	fired, breached        bool
	// lastBatch is the slot that each source was sending when the fault fired.
	lastBatch map[string]slot.Slot

	// What the fault allows for.
	mayRefuse   bool      // it was there before the run
	mayStop     bool      // it lasts longer than ctl waits
	losingSince time.Time // the victim's writes may be lost from then on, unless this is zero
	unsaved     int       // the data from this index on is not in the victim's snapshot, unless this is 0

	victimsSlots slot.Set  // at the start
	firstEnded   time.Time // when the first run and its fault were over
	again        []outcome // the runs that it then took to finish the move
	app          *testbed.Application
	line         *wire
	gap          *gap

	ended      chan struct{} // closed once ctl has ended and its claims have been looked at
	background sync.WaitGroup
}

func (c *chaos) disturbedMove(run uint64, fault chaosFault) {
	r := &chaosRun{chaos: c, fault: fault, target: c.random.IntN(3), steps: map[int]func(){}, cuts: map[int]fate{}, ended: make(chan struct{})}
	defer func() {
		if r.spent {
			c.discard()
		}
	}()
	switch {
	case fault.form != nil:
		fault.form(r)
		r.spent = true
	case c.Cluster == nil:
		c.form()
	}
	r.chooseMove()
	if fault.early != nil {
		fault.early(r)
	}
	r.app = c.Write(testbed.Workload{Seed: run, Slots: inPlay, Timeout: 500 * time.Millisecond, Cache: c.isCache})
	defer r.app.Stop()
	c.awaitCopies()
	before, targetsReplica, limit := c.layout(), c.ReplicaOf(c.primaryOf(r.target)), r.choosePace()
	move := r.move("--limit-keys", strconv.Itoa(limit), "--json")

	var first outcome
	finished := false
	defer func() {
		if r.breached || !finished {
			r.explainFailure(run, first)
		}
	}()
	end := sync.OnceFunc(func() { close(r.ended); r.background.Wait() })
	defer end()
	r.chooseStrike()
	fault.plan(r)
	r.gap, r.line = newGap(r.replica), r.wire()
	first = r.line.run(c.t, move...)
	r.record(run, first, r.line.wasCut())
	if !fault.mayKill && first.code == 0 {
		r.requireOnReplica(targetsReplica)
	}
	end()
	r.firstEnded = time.Now()
	r.judge(first, before)
	c.Settle()
	c.RequireIntact(c.data...)
	r.app.Remove()
	finished = true
}

func (r *chaosRun) chooseMove() {
	const fewest, mostDraws = 8, 1000
	for draw := 0; r.moving.Len() < fewest; draw++ {
		equal(r.t, "there is a move to draw", draw < mostDraws, true)
		if draw%4 == 3 && r.fault.form == nil { // the target may have nearly every slot
			r.target = r.random.IntN(3)
		}
		first := slot.Slot(r.random.IntN(35))
		r.slots = slot.Span(first, first+25)
		r.moving = r.slots.Minus(r.primaryOf(r.target).Slots())
	}
	if r.onTarget = r.fault.form != nil || r.random.IntN(5) < 3; r.onTarget {
		r.victim = r.primaryOf(r.target)
	} else {
		r.victim = r.OwnerOf(r.moving.List()[0])
	}
	r.replica, r.victimsSlots = r.ReplicaOf(r.victim), r.victim.Slots()
}

// choosePace sets the span, and returns the limit on keys that goes with it.
func (r *chaosRun) choosePace() (limit int) {
	const quick, writesPerSlot, jobs = 3000, 5, 3
	switch {
	case r.engine == "classic":
		r.span = writesPerSlot * r.moving.Len()
		return quick
	case r.fault.mayKill || r.fault.form != nil:
		r.span = 1
		return quick
	}
	// A job is a second's allowance at most. With several, a fault finds keys that have moved.
	keys := 0
	for _, s := range r.Primaries() {
		for x := range s.Slots().Intersect(r.moving).Each() {
			count, _ := s.Try("CLUSTER", "COUNTKEYSINSLOT", int(x)).Int()
			keys += count
		}
	}
	r.span = jobs
	return keys / jobs
}

func (r *chaosRun) chooseStrike() {
	r.strikeAt = 1 + r.random.IntN(r.span)
	if r.fault.mayKill && r.random.IntN(3) == 0 {
		r.killAt = min(r.strikeAt+r.random.IntN((r.span+1)/2), r.span)
	}
}

func (r *chaosRun) move(flags ...string) []string {
	engine := r.engine
	if r.fault.form != nil && engine == "atomic" {
		engine = "auto" // an older target may have no other engine
	}
	if r.isCache {
		flags = append(flags, "--cache")
	}
	return append([]string{
		"reshard", r.Servers[3].Addr(), "--to", r.primaryOf(r.target).ID(), "--range", r.slots.String(),
		"--engine", engine, "--pipeline", "20", "--yes", "--rescue-dir", r.t.TempDir(),
	}, flags...)
}

// strike has the fault fire just before the chosen write.
func (r *chaosRun) strike(act func()) {
	r.steps[r.strikeAt] = func() {
		act()
		r.fired = true
	}
}

// later runs act after a while, or sooner if ctl has ended.
func (r *chaosRun) later(while time.Duration, act func()) {
	r.background.Go(func() {
		select {
		case <-time.After(while):
		case <-r.ended:
		}
		act()
	})
}

func (r *chaosRun) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.random.Int64N(int64(most-least)))
}

func (r *chaosRun) wire() *wire {
	w, writes, death := newWire(nil), 0, fate(1+r.random.IntN(2))
	r.lastBatch = map[string]slot.Slot{}
	w.decide = func(q request) fate {
		r.gap.watch(q)
		if keys := q.keys(); len(keys) > 0 && !r.fired {
			r.lastBatch[q.addr] = slot.ForKey(keys[0])
		}
		// Probes and rehearsals do not count: a fault is to strike a move that has begun.
		begun := writes > 0 || q.moves() || q.is("CLUSTER SETSLOT")
		if !begun || q.reads() || slices.Contains(q.words, "COPY") || q.is("CLUSTER MEET") {
			return deliver
		}
		writes++
		if step := r.steps[writes]; step != nil {
			step()
		}
		if writes == r.killAt {
			w.fatal = true
			return death
		}
		return r.cuts[writes]
	}
	return w
}

func (r *chaosRun) record(run uint64, o outcome, killed bool) {
	exit := fmt.Sprint("exit ", o.code)
	if killed {
		exit = "killed"
	}
	r.t.Logf("fault run %d: %s engine, %s: %s", run, r.engine, r.describe(), exit)
	equal(r.t, "the fault fired", r.fired, true)
	equal(r.t, "ctl was killed", killed, r.killAt > 0)
	r.tally.add(r.fault.name, exit)
}

func (r *chaosRun) describe() string {
	end := map[bool]string{true: "target", false: "source"}[r.onTarget]
	return fmt.Sprintf("%s (%s, write %d of %d or more)", r.fault.name, end, r.strikeAt, r.span)
}

func (r *chaosRun) explainFailure(run uint64, first outcome) {
	r.t.Logf("run %d failed: %s engine, %s; the victim was %s, in %s", run, r.engine, r.describe(), r.victim.Addr(), first)
	for _, o := range r.again {
		r.t.Logf("and then: %s", o)
	}
	for _, s := range r.Servers {
		log := strings.TrimSpace(s.Log())
		r.t.Logf("the log of %s ends:\n%s", s.Addr(), log[max(len(log)-3000, 0):])
	}
}
