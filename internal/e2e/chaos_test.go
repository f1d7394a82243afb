package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/testbed"
)

var (
	chaosRuns = flag.Int("chaos.runs", 8, "how many moves TestChaos disturbs")
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of its first cluster")
)

// chaos is one cluster's series of disturbed moves. The seed fixes the moves, the faults and the
// requests that they strike at; the servers' own timing is not under its control.
type chaos struct {
	trio
	random *rand.Rand
	data   []testbed.Strings
	// One engine for each cluster: testClassicReturn shows what mixing them can do.
	engine string
}

// inPlay is the slots that have keys and move. Each of three shards keeps some others, and a
// fourth has the rest.
var inPlay = slot.Span(0, 59)

func TestChaos(t *testing.T) {
	t.Parallel()
	const runsPerCluster = 4
	for i := range (*chaosRuns + runsPerCluster - 1) / runsPerCluster {
		seed := *chaosSeed + uint64(i)
		parallel(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			shape := withReplicas()
			shape.Lines = []string{"cluster-allow-replica-migration no"}
			for i := range slot.Slot(3) {
				shape.Slots = append(shape.Slots, slot.Span(i*20, i*20+19).Union(slot.Of(100+i)))
			}
			shape.Slots = append(shape.Slots, slot.All().Minus(inPlay).Minus(slot.Span(100, 102)))
			c := chaos{trio: newTrio(t, shape), random: rand.New(rand.NewPCG(seed, 0))}
			if c.engine = "classic"; c.a.Build.HasAtomic() && seed%2 == 0 {
				c.engine = "atomic"
			}
			c.data = c.Fill(inPlay, 30)
			for run := range runsPerCluster {
				c.disturbedMove(seed*runsPerCluster + uint64(run))
			}
		})
	}
}

// primaryOf is the current primary of the i-th shard.
func (c chaos) primaryOf(i int) *testbed.Server { return c.OwnerOf(slot.Slot(100 + i)) }

func (c chaos) disturbedMove(run uint64) {
	t, engine := c.t, c.engine
	target := c.random.IntN(3)
	var slots slot.Set
	for slots.Minus(c.primaryOf(target).Slots()).Len() < 8 {
		first := slot.Slot(c.random.IntN(35))
		if slots = slot.Span(first, first+25); c.random.IntN(4) == 0 {
			target = c.random.IntN(3)
		}
	}
	victim := []*testbed.Server{c.primaryOf(target), c.OwnerOf(slots.Minus(c.primaryOf(target).Slots()).List()[0])}[c.random.IntN(2)]
	reshard := func(flags ...string) []string {
		return append([]string{
			"reshard", c.Servers[3].Addr(), "--to", c.primaryOf(target).ID(), "--range", slots.String(),
			"--engine", engine, "--pipeline", "20", "--yes", "--rescue-dir", t.TempDir(),
		}, flags...)
	}

	writer := c.Write(testbed.Workload{Seed: run, Slots: inPlay, Timeout: 500 * time.Millisecond})
	heir := c.ReplicaOf(victim)
	var background sync.WaitGroup
	w, faults := c.faultyWire(engine, victim, &background)
	first := w.run(t, reshard("--limit-keys", "3000")...)
	background.Wait()
	t.Logf("fault run %d: %s engine, %s: exit %d", run, engine, strings.Join(*faults, ", "), first.code)
	defer func() {
		if t.Failed() {
			t.Logf("the victim was %s, in %s", victim.Addr(), first)
			for _, s := range c.Servers {
				t.Logf("the log of %s ends:\n%s", s.Addr(), s.Log()[max(len(s.Log())-3000, 0):])
			}
		}
	}()
	if !w.wasCut() {
		first.exits(0)
	}
	for _, s := range c.Servers {
		if !s.Running() {
			testbed.Until(t, "the replica is elected", heir.IsPrimary)
			c.Rejoin(s, heir)
		}
	}
	// An old primary whose last slots went to the target, and not to its heir, stays a primary.
	testbed.Until(t, "the shard has one primary", func() bool {
		both := victim.IsPrimary() && heir.IsPrimary()
		if both && victim.Slots().Empty() {
			victim.Try("CLUSTER", "REPLICATE", heir.ID())
		}
		return !both
	})
	c.AwaitRoles(4)

	ctl(t, reshard()...).exits(0)
	equal(t, "slots that did not arrive", slots.Minus(c.primaryOf(target).Slots()).String(), "")
	writer.Verify()
	c.Settle()
	c.RequireIntact(c.data...)
}

// faultyWire strikes a server, ctl, or both, each at a random write.
func (c chaos) faultyWire(engine string, victim *testbed.Server, background *sync.WaitGroup) (*wire, *[]string) {
	span := map[string]int{"classic": 40, "atomic": 1}[engine]
	kind, strikeAt := c.random.IntN(6), 1+c.random.IntN(span)
	killAt, how := 0, fate(1+c.random.IntN(2))
	if kind == 0 || c.random.IntN(3) == 0 {
		killAt = strikeAt + c.random.IntN((span+1)/2)
	}
	freeze := time.Duration(200+c.random.IntN(1500)) * time.Millisecond
	replica, writes := c.ReplicaOf(victim), 0
	var faults []string
	note := func(what string) { faults = append(faults, what) }
	w := newWire(nil)
	w.decide = func(r request) fate {
		if r.reads() || slices.Contains(r.words, "COPY") || r.is("CLUSTER MEET") {
			return deliver
		}
		if writes++; writes == strikeAt {
			switch kind {
			case 2:
				frozen := []*testbed.Server{victim, replica}[strikeAt%2]
				note("freeze for " + freeze.String())
				frozen.Freeze()
				background.Go(func() { time.Sleep(freeze); frozen.Thaw() })
			case 3:
				note("failover")
				background.Go(func() { c.FailOver(replica) })
			case 4:
				note("crash")
				c.crash(victim)
			case 5:
				note("freeze until replaced")
				c.Quiesce(victim, replica)
				victim.Freeze()
				background.Go(func() { testbed.Until(c.t, "the replica is elected", replica.IsPrimary); victim.Kill() })
			}
		}
		switch {
		case writes == killAt:
			note("kill ctl")
			w.fatal = true
			return how
		case kind == 1 && writes >= strikeAt && (writes-strikeAt)%17 == 0 && len(faults) < 4:
			note("drop a connection")
			return how
		}
		return deliver
	}
	return w, &faults
}
