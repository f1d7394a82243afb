package reshard_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/reshard"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestCountIsExactAndAvoidsPinnedSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snap := property.Cluster(t, 200)
		to := rapid.SampledFrom(snap.Nodes).Draw(t, "to")
		count, pinned := rapid.IntRange(1, slot.Count).Draw(t, "count"), property.Scattered(property.Random(t), 50, 100)[0]
		p, err := reshard.Options{To: string(to.ID), Count: count}.Plan(snap, pinned)
		available := slot.All().Minus(to.Slots)
		if count > available.Len() {
			if failure.KindOf(err) != failure.Usage {
				t.Fatalf("got %v for more slots than there are", err)
			}
			return
		}
		if err != nil || p.Moved().Len() != count || !p.After()[to.ID].Equal(to.Slots.Union(p.Moved())) {
			t.Fatalf("%d slots move: %v", p.Moved().Len(), err)
		}
		if count <= available.Minus(pinned).Len() && p.Moved().Overlaps(pinned) {
			t.Fatal("a pinned slot moves though others could")
		}
	})
}

func TestRangeSkipsWhatIsThere(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 99), slot.Span(100, 199), slot.Span(200, slot.Count-1))
	o := reshard.Options{To: "00000001", Range: slot.Span(90, 209)}
	if p, err := o.Plan(snap, slot.Set{}); err != nil || p.Moved().String() != "90-99,200-209" {
		t.Errorf("got %s and %v", p.Moved(), err)
	}
	o.From = []string{"00000000"}
	if _, err := o.Plan(snap, slot.Set{}); failure.KindOf(err) != failure.Usage {
		t.Errorf("got %v for slots that --from does not own", err)
	}
}

func TestTargetIsFollowedOnlyInTheMiddleOfAMove(t *testing.T) {
	snap := property.Snapshot(slot.Span(0, 99), slot.Span(100, slot.Count-1), slot.Set{})
	demoted := snap.Node(property.ID(2))
	demoted.Flags, demoted.Primary = []topology.Flag{topology.FlagReplica}, property.ID(1)
	o := reshard.Options{To: string(demoted.ID), Range: slot.Span(0, 9)}
	if _, err := o.Plan(snap, slot.Set{}); failure.KindOf(err) != failure.Usage {
		t.Errorf("got %v for a replica", err)
	}
	snap.Node(property.ID(0)).Migrating = map[slot.Slot]topology.NodeID{3: demoted.ID}
	if p, err := o.Plan(snap, slot.Set{}); err != nil || p.After()[property.ID(1)].String() != "0-9,100-16383" {
		t.Errorf("got %v and %v", p.After(), err)
	}
}
