package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

var failoverRuns = flag.Int("failovers.runs", 8, "how many moves TestPlannedFailovers disturbs")

// TestPlannedFailovers fails a source or a target over in the middle of a move, by turns with the
// application writing to those slots, and with its writes held from just before.
func TestPlannedFailovers(t *testing.T) {
	t.Parallel()
	const runsPerCluster = 4
	tally := &chaosTally{exits: map[string]map[string]int{}}
	var mu sync.Mutex
	var gaps []time.Duration
	t.Cleanup(func() {
		for _, kind := range slices.Sorted(maps.Keys(tally.exits)) {
			t.Logf("%s: %v", kind, tally.exits[kind])
		}
		if slices.Sort(gaps); len(gaps) > 0 {
			t.Logf("%d gaps: median %s, nine in ten within %s, longest %s", len(gaps), gaps[len(gaps)/2], gaps[len(gaps)*9/10], gaps[len(gaps)-1])
		}
	})
	for series := range (*failoverRuns + runsPerCluster - 1) / runsPerCluster {
		parallel(t, fmt.Sprint("series ", series), func(t *testing.T) {
			f := newFailovers(t, uint64(series), tally)
			for run := range runsPerCluster {
				if gap := f.disturbedMove(run); gap > 0 {
					mu.Lock()
					gaps = append(gaps, gap)
					mu.Unlock()
				}
			}
		})
	}
}

// failovers is a cluster whose first two shards pass some slots to and fro.
type failovers struct {
	trio
	series uint64
	random *rand.Rand
	tally  *chaosTally
	data   []testbed.Strings
	engine string
}

var toAndFro = slot.Span(0, 11)

func newFailovers(t *testing.T, series uint64, tally *chaosTally) *failovers {
	f := &failovers{trio: newTrio(t, withReplicas()), series: series, random: rand.New(rand.NewPCG(series, 2)), tally: tally, engine: "classic"}
	if f.a.Build.HasAtomic() && series%3 == 2 {
		f.engine = "atomic"
	}
	f.data = f.Fill(toAndFro, 300)
	return f
}

// disturbedMove returns how long a source's heir was without its marks, or 0.
func (f *failovers) disturbedMove(run int) time.Duration {
	source, target := f.OwnerOf(0), f.OwnerOf(200)
	if source == target {
		target = f.OwnerOf(199)
	}
	// The slots change sides at each run, so the shards take turns and neither fails over too soon again.
	onSource := (run/2+int(f.series))%2 == 0
	busy := (run+int(f.series/2))%2 == 0
	victim := map[bool]*testbed.Server{true: source, false: target}[onSource]
	heir := f.heirOf(victim)
	gap := newGap(heir)
	app := f.Write(testbed.Workload{Seed: uint64(run), Slots: toAndFro, Rate: 2000})
	// The application finds its nodes by trial, and ctl must count a client that the replica has just
	// turned away as one that may have come back.
	time.Sleep(1200 * time.Millisecond)

	var background sync.WaitGroup
	resume := func() {}
	strikeAt := 1 + f.random.IntN(map[string]int{"classic": 30, "atomic": 2}[f.engine])
	o := once(strikeAt, request.moves, func() {
		if !busy {
			resume = app.Pause()
		}
		background.Go(func() { f.FailOver(heir) })
	}).alsoWatching(gap.watch).run(f.t, f.reshard(target, toAndFro.String(), "--engine", f.engine, "--limit-keys", "4000", "--pipeline", "50", "--json")...)
	background.Wait()
	resume()
	f.AwaitRoles(3)
	for _, s := range f.Servers {
		if !s.Running() {
			f.t.Fatalf("%s has crashed in %s\n%s", s.Addr(), o, s.Log())
		}
	}
	f.Settle()

	named := o.json().Unaccounted
	for _, d := range app.Damage() {
		if o.code == 0 || !named.Has(d.Slot) {
			f.t.Errorf("damage that was not named: %s, from %s", d, o)
		}
	}
	wroteInGap := onSource && o.says(saysUnmarked) && gap.writes(app) > 0
	outdated := onSource && busy && o.says(saysOutdated) && wasElectedBeforeAClaim(heir, target)
	if !wroteInGap && !outdated {
		o.exits(0)
	}
	f.tally.add(fmt.Sprintf("%s, %s fails over, %s", f.engine,
		map[bool]string{true: "source", false: "target"}[onSource], map[bool]string{true: "writing", false: "writes held"}[busy]), fmt.Sprint("exit ", o.code))
	f.RequireIntact(f.data...)
	app.Remove()
	if gap.end().IsZero() {
		return 0
	}
	return max(gap.end().Sub(lastElection(f.t, heir)), 0)
}

// heirOf gives a primary its replica back if need be. An old primary follows whichever node it last
// hears has taken its slots, which can be the target of the move instead of its own heir.
func (f *failovers) heirOf(primary *testbed.Server) *testbed.Server {
	if heir := f.ReplicaOf(primary); heir != nil {
		return heir
	}
	followed := map[string]bool{}
	for _, s := range f.Running() {
		port := s.Info("master_port")
		if port != "" && followed[port] {
			f.tally.add("a shard that was left without its replica", "found")
			s.Do("CLUSTER", "REPLICATE", primary.ID())
			f.Settle()
			return s
		}
		followed[port] = true
	}
	f.t.Fatalf("%s has no replica, and no shard has two:\n%s", primary.Addr(), primary.Do("CLUSTER", "NODES"))
	return nil
}

// lastElection reads the server's log, which has local time in milliseconds.
func lastElection(t *testing.T, s *testbed.Server) time.Time {
	t.Helper()
	lines := regexp.MustCompile(`(\d+ \w+ \d+ [\d:.]+) . Failover election won`).FindAllStringSubmatch(s.Log(), -1)
	equal(t, "the log has an election", len(lines) > 0, true)
	at, err := time.ParseInLocation("02 Jan 2006 15:04:05.000", lines[len(lines)-1][1], time.Local)
	must(t, err)
	return at
}

// A DEL of a key that has moved finds nothing on the heir, and leaves no trace in its data.
func TestADeletionThatMissedItsKeyIsReported(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string]bool{"during the run": false, "after ctl was killed": true} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			d, heir := x.Fill(slot.Of(1), 200)[0], x.ReplicaOf(x.a)
			client := heir.NewClient(0, time.Minute)
			var deleted string
			var found bool
			failOverAndDelete := func() {
				x.FailOver(heir)
				deleted = x.b.Try("CLUSTER", "GETKEYSINSLOT", 1, 1).Val().([]any)[0].(string)
				found = client.Del(t.Context(), deleted).Err() != nil // an heir with marks redirects
			}
			move := x.reshard(x.b, "1", "--engine", "classic", "--pipeline", "20", "--json", "--connect-timeout", "1m")
			var o outcome
			if killed {
				killedAt(4, loseRequest, request.moves).run(t, move...)
				failOverAndDelete()
				x.AwaitRoles(3)
				o = ctl(t, move...)
			} else {
				o = once(4, request.moves, failOverAndDelete).run(t, move...)
			}
			equal(t, "the heir had the marks", found, heir.Build.IsValkey)
			if found {
				o.exits(0)
			} else {
				equal(t, "unaccounted", o.exits(1, saysUnmarked).json().Unaccounted.String(), "1")
			}
			x.Settle()
			x.RequireIntact(d)
		})
	}
}

// The old primary connects to its heir just as ctl looks at the heir's clients.
func TestAReplicaThatIsConnectingIsNoClient(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	d, heir := x.Fill(slot.Of(1), 200), x.ReplicaOf(x.a)
	open(x.a, x.b, 1)
	send(x.a, x.b, 1, 40)
	x.FailOver(heir)
	x.AwaitRoles(3)
	joining := heir.NewClient(0, time.Minute)
	must(t, joining.Do(t.Context(), "REPLCONF", "listening-port", 1).Err())
	ctl(t, x.fix()...).exits(0)
	x.RequireIntact(d...)
}
