package pair

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/system/wait"
)

// Record enters slots in the ledger before they move. onSource is what the source holds in them.
func (p *Pair) Record(slots slot.Set, onSource map[slot.Slot]int64, kind engine.Kind) {
	keys, begun := map[slot.Slot]int64{}, slot.Set{}
	if kind == engine.Classic {
		begun = slots.Minus(p.Target.Slots).Filter(func(s slot.Slot) bool { return p.Target.SlotKeys[s] > 0 })
	}
	for s := range slots.Each() {
		if keys[s] = onSource[s]; begun.Has(s) {
			keys[s] += p.Target.SlotKeys[s]
		}
	}
	p.Shared.Ledger.Open(ledger.Opening{From: p.Shared.Goal.PrimaryAtStart(p.Source).ID, To: p.Shared.Goal.PrimaryAtStart(p.Target).ID, Slots: slots, Keys: keys, Atomic: kind == engine.Atomic})
	p.Shared.Ledger.Sending(begun, p.Target.ID, p.Target.Vitals)
	p.Shared.Ledger.Stored(begun, p.Target.ID, p.Target.Vitals)
}

// ConfirmArrival waits for the target's replicas to have slots that it now owns, since one promoted
// without that knowledge would leave them with no owner, and then counts the keys on each node.
func (p *Pair) ConfirmArrival(slots slot.Set) error {
	if err := p.awaitTargetReplicas(p.Uncancelled, slots); err != nil {
		return fmt.Errorf("handing over %s: %w", slots.Phrase(), err)
	}
	type count struct {
		keys map[slot.Slot]int64
		err  error
	}
	shard := append([]*topology.Node{p.Target}, p.Shared.NeededReplicas(p.Snapshot, p.Target)...)
	for i, c := range wait.All(shard, func(n *topology.Node) count {
		keys, err := p.Shared.Cluster.To(n).CountEverywhere(p.Uncancelled, p.Databases(), slots)
		return count{keys, err}
	}) {
		n, counts := shard[i], c.keys
		if c.err != nil {
			return c.err
		}
		if n == p.Target {
			p.Shared.Ledger.Counted(slots.Minus(p.Shared.Goal.SlotsAtStart(p.Target)), counts)
		}
		if err := p.requireNoShortfall(n, slots, counts); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(p.Snapshot.ReplicasOf(p.Target.ID), p.Shared.Lost.Has) {
		p.Shared.Ledger.Replicated(slots)
	}
	return nil
}

// Databases is every one that either end is known to have had keys in.
func (p *Pair) Databases() []topology.DB {
	dbs := slices.Concat(p.Source.Keys.DBs(), p.SourceStatus.Keys.DBs(), p.TargetStatus.Keys.DBs())
	slices.Sort(dbs)
	return slices.Compact(dbs)
}

func (p *Pair) requireNoShortfall(n *topology.Node, slots slot.Set, counts map[slot.Slot]int64) error {
	if slots.Overlaps(p.Shared.Ledger.With(ledger.Rejected)) {
		return ErrKeysMissing
	}
	short, missing := p.Shared.Ledger.Shortfall(slots, counts)
	if missing == 0 {
		return nil
	}
	activity := p.Shared.Ledger.NoActivity()
	for _, end := range slices.Compact([]*topology.Node{p.Source, p.Target}) {
		facts, err := p.Shared.Cluster.To(end).Activity(p.Uncancelled)
		if err != nil {
			return err
		}
		if facts.RunID != end.RunID {
			return schedule.Passingf("%s has restarted", end)
		}
		activity.Add(p.Shared.Goal.Start, end.ID, facts, end == p.Target)
		// Only the verdict at the end hears from every node that has served these slots.
		activity.Removed = activity.Removed || p.Shared.Goal.PrimaryAtStart(end).ID != end.ID || p.Source == p.Target
	}
	switch {
	case activity.Explains(missing):
	case n == p.Target:
		p.Shared.Ledger.Lose(short, ledger.Short)
		return ErrKeysMissing
	default:
		p.Shared.Lost.add(&destination.ReplicaError{Replica: n, Why: fmt.Sprintf("lacks %s of %s", text.Count(missing, "key"), short.Phrase())})
	}
	return nil
}
