package plan

import (
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Resume is where a planner starts after an interrupted run: the layout once the half-moved
// slots and running jobs in scope are finished, and the half-moved slots.
func Resume(snap *topology.Snapshot, scope slot.Set) (Layout, slot.Set, error) {
	leftovers := Leftovers(snap)
	unfinished := snap.Open().Union(slices.Collect(maps.Values(leftovers))...)
	repairs := Repair(snap, unfinished.Intersect(scope), RepairOptions{Leftovers: leftovers})
	if len(repairs.Blocked) > 0 {
		b := repairs.Blocked[0]
		return nil, slot.Set{}, failure.Refused.Errorf("the unfinished move of %s cannot be completed without %s", b.Slots.Phrase(), snap.Name(b.Node)).
			Next("bring that node back, or run").Run("fix")
	}
	if len(repairs.Undecided) > 0 {
		return nil, slot.Set{}, UndecidedError(failure.Refused, snap, repairs.Undecided[0])
	}
	if err := requireOneOwner(snap, scope.Minus(repairs.Slots())); err != nil {
		return nil, slot.Set{}, err
	}
	layout := repairs.After(snap)
	for _, job := range snap.Jobs() {
		if to := snap.Node(job.To); job.State == topology.JobRunning && to != nil && to.IsPrimary() && to.Live() {
			layout.Give(job.To, job.Slots.Intersect(scope))
		}
	}
	return layout, repairs.Slots(), nil
}

// RequireCoverage refuses a layout in which some of the slots have no owner.
func (l Layout) RequireCoverage(slots slot.Set) error {
	owners := l.Owners()
	if uncovered := slots.Filter(func(s slot.Slot) bool { return owners[s] == "" }); !uncovered.Empty() {
		return failure.Refused.Errorf("no primary owns %s", uncovered.Phrase()).Run("fix")
	}
	return nil
}

func requireOneOwner(snap *topology.Snapshot, slots slot.Set) error {
	if contested := snap.Contested().Intersect(slots); !contested.Empty() {
		return failure.Refused.Errorf("more than one primary claims %s", contested.Phrase()).Run("fix")
	}
	return nil
}
