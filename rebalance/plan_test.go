package rebalance_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/rebalance"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "30") // a thousand primaries are slow under the race detector
	property.Main(m)
}

// applied is the snapshot that a plan leads to.
func applied(p plan.Plan) *topology.Snapshot {
	sets, after := make([]slot.Set, len(p.Nodes)), p.After()
	for i := range sets {
		sets[i] = after[property.ID(i)]
	}
	return property.Snapshot(sets...)
}

func countRanges(snap *topology.Snapshot) (ranges int) {
	for _, n := range snap.Nodes {
		ranges += len(n.Slots.Ranges())
	}
	return ranges
}

type fataler interface{ Fatalf(string, ...any) }

func mustPlan(t fataler, o rebalance.Options, snap *topology.Snapshot) rebalance.Outcome {
	outcome, err := o.Plan(snap, slot.Set{})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return outcome
}

func TestAnyWeightsGiveExactSharesWithTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap, random := property.Cluster(t, 1000), property.Random(t)
		o, weights, total := rebalance.Options{UseEmpty: true}, map[topology.NodeID]float64{}, 0.0
		spread := rapid.SampledFrom([]float64{0, 1, 30}).Draw(t, "orders of magnitude")
		for i, n := range snap.Nodes {
			if weights[n.ID] = 1; random.IntN(4) == 0 || len(snap.Nodes) < 20 {
				weights[n.ID] = float64(min(random.IntN(5)+max(1-i, 0), 1)) * math.Pow(10, spread*random.Float64())
				o.Weights = append(o.Weights, rebalance.Weight{Node: string(n.ID), Value: weights[n.ID]})
			}
			total += weights[n.ID]
		}
		outcome := mustPlan(t, o, snap)

		slots, surplus, raised := 0, 0, 0.0
		for _, w := range weights {
			if w > 0 && w/total*slot.Count < 2 {
				raised++ // such a node may get a slot at the others' expense
			}
		}
		for _, n := range outcome.Nodes {
			slots, surplus = slots+n.After.Len(), surplus+max(n.Before.Len()-n.After.Len(), 0)
			if quota := weights[n.ID] / total * slot.Count; math.Abs(float64(n.After.Len())-quota) >= 1+raised || n.After.Empty() != (weights[n.ID] == 0) {
				t.Fatalf("%d slots for a quota of %g", n.After.Len(), quota)
			}
		}
		if slots != slot.Count || outcome.Moved().Len() != surplus {
			t.Fatalf("%d slots in all, and %d moved for a surplus of %d", slots, outcome.Moved().Len(), surplus)
		}
		after := applied(outcome.Plan)
		if countRanges(after) > countRanges(snap)+len(outcome.Moves) {
			t.Fatalf("%d moves took %d ranges to %d", len(outcome.Moves), countRanges(snap), countRanges(after))
		}
		if second := mustPlan(t, o, after); !second.Empty() {
			t.Fatalf("a second run moves %s", second.Moved())
		}
		if again := mustPlan(t, o, snap); !reflect.DeepEqual(again.Moves, outcome.Moves) {
			t.Fatal("the same snapshot gave another plan")
		}
	})
}

func TestThreshold(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 8291), slot.Span(8292, 16382), slot.Of(16383))
	drain := []rebalance.Weight{{Node: "00000002", Value: 0}}
	for _, test := range []struct {
		snap  *topology.Snapshot
		o     rebalance.Options
		moved int
	}{
		{property.Snapshot(slot.Span(0, 8291), slot.Span(8292, 16383)), rebalance.Options{Threshold: 2}, 0},
		{property.Snapshot(slot.Span(0, 8291), slot.Span(8292, 16383)), rebalance.Options{Threshold: 1}, 100},
		{property.Snapshot(slot.All(), slot.Set{}), rebalance.Options{}, 0},
		{snap, rebalance.Options{Threshold: 100, Weights: drain}, 101},
	} {
		if got := mustPlan(t, test.o, test.snap).Moved().Len(); got != test.moved {
			t.Errorf("%+v moves %d slots, want %d", test.o, got, test.moved)
		}
	}
}

func TestScalingKeepsRangesFew(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 5460), slot.Span(5461, 10922), slot.Span(10923, 16383), slot.Set{}, slot.Set{})
	for _, step := range []struct{ primaries, peersRanges int }{{4, 6}, {5, 10}, {4, 13}} {
		o := rebalance.Options{UseEmpty: true}
		for i := step.primaries; i < len(snap.Nodes); i++ {
			o.Weights = append(o.Weights, rebalance.Weight{Node: string(property.ID(i))})
		}
		if snap = applied(mustPlan(t, o, snap).Plan); countRanges(snap) > step.peersRanges {
			t.Errorf("%d ranges at %d primaries, where redis-cli leaves %d", countRanges(snap), step.primaries, step.peersRanges)
		}
	}
}

// skewed makes the first node's slots heavier, with a few that are much heavier still.
func skewed(random *rand.Rand, snap *topology.Snapshot, metric plan.Metric, hot int) *plan.Load {
	load := &plan.Load{Metric: metric}
	for s := range slot.Count {
		load.Cost[s] = random.Float64()
	}
	first := snap.Owners()[0].Slots.List()
	for _, s := range first {
		load.Cost[s] *= 4
	}
	for range hot {
		load.Cost[first[random.IntN(len(first))]] += 300 * random.Float64()
	}
	return load
}

func TestBalancingALoadMovesLittleAndHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap, random := property.Cluster(t, 12), property.Random(t)
		load := skewed(random, snap, rapid.SampledFrom([]plan.Metric{plan.ByMemory, plan.ByCPU}).Draw(t, "metric"), rapid.SampledFrom([]int{0, 10, 200}).Draw(t, "hot slots"))
		o := rebalance.Options{UseEmpty: true, Threshold: 2, Load: load}
		outcome := mustPlan(t, o, snap)
		mean, surplus := load.Of(slot.All())/float64(len(snap.Nodes)), 0.0
		for _, n := range outcome.Nodes {
			surplus += max(load.Of(n.Before)-mean, 0)
			if load.Of(n.After) > 1.05*mean && len(outcome.Dominant) == 0 {
				t.Fatalf("a node ends at %.2f of the mean", load.Of(n.After)/mean)
			}
		}
		if moved := load.Of(outcome.Moved()); moved > 1.2*surplus && len(outcome.Dominant) == 0 {
			t.Fatalf("it moves %.2f times the surplus", moved/surplus)
		}
		for s := range slot.Count { // a second measurement is a little different
			load.Variance[s] = load.Cost[s] * load.Cost[s] / 400
			load.Cost[s] *= 1 + 0.1*(random.Float64()-0.5)
		}
		if second := mustPlan(t, o, applied(outcome.Plan)); !second.Empty() {
			t.Fatalf("a second run moves %s", second.Moved().Brief())
		}
	})
}

func TestANodeThatReceivesHeavySlotsKeepsItsLightOnes(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 5460), slot.Span(5461, 10922), slot.Span(10923, 16383))
	for heavy := 100; heavy < 140; heavy++ {
		load := &plan.Load{Metric: plan.ByMemory}
		for s := range slot.Count {
			load.Cost[s] = 100
		}
		for i := range heavy {
			load.Cost[3*i] = float64(100+i*i%400) * 3000
		}
		for _, m := range mustPlan(t, rebalance.Options{Threshold: 2, Load: load}, snap).Moves {
			if m.From != property.ID(0) {
				t.Errorf("with %d heavy slots, %s gives away %d slots", heavy, m.From, m.Slots.Len())
			}
		}
	}
}

func TestADominantSlotIsNamedAndStays(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 5460), slot.Span(5461, 10922), slot.Span(10923, 16383), slot.Set{})
	load := &plan.Load{Metric: plan.ByKeys}
	for s := range slot.Count {
		load.Cost[s] = 1
	}
	load.Cost[7] = 100_000
	o := rebalance.Options{Threshold: 2, Load: load, Weights: []rebalance.Weight{{Node: "00000002", Value: 0}, {Node: "00000003", Value: 1}}}
	outcome := mustPlan(t, o, snap)
	if after := outcome.After(); fmt.Sprint(outcome.Dominant) != "[7]" || !after[property.ID(0)].Has(7) || !after[property.ID(2)].Empty() {
		t.Errorf("dominant %v, layout %v", outcome.Dominant, after)
	}
	if second := mustPlan(t, o, applied(outcome.Plan)); !second.Empty() {
		t.Errorf("a second run moves %s", second.Moved().Brief())
	}
}

func TestParseWeights(t *testing.T) {
	for _, words := range [][]string{{"a=2", "b=0.5"}, {"a=2,b=.5"}, {"a=2.0 b=5e-1"}} {
		if got, err := rebalance.ParseWeights(words); err != nil || fmt.Sprint(got) != "[{a 2} {b 0.5}]" {
			t.Errorf("%q: got %v and %v", words, got, err)
		}
	}
	for _, word := range []string{"", "a", "a=", "=0", "a=abc", "a=-1", "a=NaN", "a=inf", "a=1e999", "a=1e-999", "a=0x0", "a=1,5", "a=1=2", "a=O"} {
		if got, err := rebalance.ParseWeights([]string{word}); err == nil {
			t.Errorf("%q reads as %v", word, got)
		}
	}
}

func FuzzParseWeights(f *testing.F) {
	f.Add("a=2,b=0.5 c=1e3")
	f.Fuzz(func(t *testing.T, input string) {
		weights, _ := rebalance.ParseWeights([]string{input})
		for _, w := range weights {
			if w.Node == "" || !(w.Value >= 0) || math.IsInf(w.Value, 0) {
				t.Fatalf("%q reads as %v", input, w)
			}
		}
	})
}

func BenchmarkPlanFor1000Primaries(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	shredded := property.Snapshot(property.Scattered(random, 1000, 2)...)
	growing := property.Snapshot(append(property.Scattered(random, 2, 1), make([]slot.Set, 998)...)...)
	for name, snap := range map[string]*topology.Snapshot{"shredded": shredded, "two to a thousand": growing} {
		o := rebalance.Options{UseEmpty: true}
		for _, n := range snap.Nodes {
			o.Weights = append(o.Weights, rebalance.Weight{Node: string(n.ID), Value: 1 + random.Float64()})
		}
		for metric, load := range map[string]*plan.Load{"slots": nil, "memory": skewed(random, snap, plan.ByMemory, 10)} {
			b.Run(name+" by "+metric, func(b *testing.B) {
				for o.Load = load; b.Loop(); {
					mustPlan(b, o, snap)
				}
			})
		}
	}
}
