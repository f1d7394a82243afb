// Package reshard plans the move of some slots to one primary.
package reshard

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Options is what to move. It has either a Count or a Range.
type Options struct {
	To    string
	From  []string // empty, or "all", for every other primary
	Count int
	Range slot.Set
	// RedisCLI, if not nil, has a Count taken as redis-cli takes it.
	RedisCLI *plan.RedisCLI
}

// LacksAmount reports whether the options have neither a Count nor a Range.
func (o Options) LacksAmount() bool { return o.Count == 0 && o.Range.Empty() }

func (o Options) fromAll() bool { return len(o.From) == 0 || slices.Equal(o.From, []string{"all"}) }

// Plan is a migrate.Planner.
func (o Options) Plan(snap *topology.Snapshot, pinned slot.Set) (plan.Plan, error) {
	to, err := o.target(snap)
	if err != nil {
		return plan.Plan{}, fmt.Errorf("--to: %w", err)
	}
	sources, err := o.sources(snap, to)
	if err != nil {
		return plan.Plan{}, err
	}
	// Moving by count cannot know what an earlier run still owed, so it resumes nothing.
	layout, resumed, err := plan.Resume(snap, o.Range)
	if err != nil {
		return plan.Plan{}, err
	}
	if o.Count > 0 {
		err = o.byCount(layout, sources, to, pinned)
	} else {
		err = o.byRange(snap, layout, sources, to)
	}
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Towards(snap, layout, resumed)
}

// target follows a node that has failed over in the middle of this very move, so that the same
// command resumes it. Any other replica is a mistake.
func (o Options) target(snap *topology.Snapshot) (*topology.Node, error) {
	if named, err := snap.Resolve(o.To); err == nil && named.IsReplica() {
		for _, m := range plan.Repair(snap, snap.Open().Intersect(o.Range), plan.RepairOptions{}).Finish {
			if m.To == named.Primary {
				return snap.Node(m.To), nil
			}
		}
	}
	return snap.ResolvePrimary(o.To)
}

func (o Options) sources(snap *topology.Snapshot, to *topology.Node) ([]*topology.Node, error) {
	if o.fromAll() {
		others := slices.DeleteFunc(snap.Owners(), func(n *topology.Node) bool { return n == to })
		if o.RedisCLI != nil {
			slices.SortStableFunc(others, o.RedisCLI.Order(snap))
		}
		return others, nil
	}
	var sources []*topology.Node
	for _, name := range o.From {
		resolve := snap.ResolvePrimary
		if o.Count == 0 {
			resolve = snap.Resolve // the first run may have emptied it, which makes it a replica
		}
		n, err := resolve(name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--from: %w", err)
		case n == to:
			return nil, failure.Usage.Errorf("%s is both a source and the target", n).Next("leave it out of --from")
		case !slices.Contains(sources, n):
			sources = append(sources, n)
		}
	}
	return sources, nil
}

// byCount takes from each source in proportion to what it has.
func (o Options) byCount(layout plan.Layout, sources []*topology.Node, to *topology.Node, pinned slot.Set) error {
	held, movable := make([]int, len(sources)), make([]int, len(sources))
	total, totalMovable := 0, 0
	for i, n := range sources {
		held[i], movable[i] = layout[n.ID].Len(), layout[n.ID].Minus(pinned).Len()
		total, totalMovable = total+held[i], totalMovable+movable[i]
	}
	if total < o.Count {
		return failure.Usage.Errorf("the sources have %s, fewer than the %s asked for", text.Count(total, "slot"), text.Number(o.Count)).
			Next("lower --slots, or name more sources")
	}
	if totalMovable < o.Count {
		movable, totalMovable = held, total
	}
	if o.RedisCLI != nil {
		for i, part := range redisCLIParts(o.Count, movable) {
			layout.GiveLowest(sources[i].ID, to.ID, part, pinned)
		}
		return nil
	}
	counts := map[topology.NodeID]int{to.ID: layout[to.ID].Len() + o.Count}
	// Rounding the running total keeps the sum exact, and each part within what its source has.
	seen, taken := 0, 0
	for i, n := range sources {
		seen += movable[i]
		part := (2*seen*o.Count+totalMovable)/(2*totalMovable) - taken
		counts[n.ID], taken = held[i]-part, taken+part
	}
	layout.Resize(counts, pinned)
	return nil
}

func (o Options) byRange(snap *topology.Snapshot, layout plan.Layout, sources []*topology.Node, to *topology.Node) error {
	if err := layout.RequireCoverage(o.Range); err != nil {
		return err
	}
	elsewhere := o.Range.Minus(layout[to.ID])
	for _, n := range sources {
		elsewhere = elsewhere.Minus(n.Slots).Minus(layout[n.ID])
	}
	if !o.fromAll() && !elsewhere.Empty() {
		return failure.Usage.Errorf("--from does not name the owner of %s, which is %s", elsewhere.Phrase(), snap.OwnerOf(elsewhere.List()[0])).
			Next("correct --range, or leave out --from")
	}
	layout.Give(to.ID, o.Range)
	return nil
}
