package pair

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/system/wait"
)

// counted is the ends as they were just before some slots were counted on the source.
type counted struct {
	slots          slot.Set
	source, target continuity.Mark
}

// Freshness says when the source's counts were read.
type Freshness bool

// Only what clients have done since then can excuse a shortfall.
const (
	SinceLastRead Freshness = true // of the ends
	FromSnapshot  Freshness = false
)

// Record enters slots in the ledger before they move. onSource is what the source holds in them.
func (p *Pair) Record(slots slot.Set, onSource map[slot.Slot]int64, read Freshness, kind engine.Kind) {
	book, goal := p.Shared.Ledger, p.Shared.Goal
	keys, begun := map[slot.Slot]int64{}, slot.Set{}
	if kind == engine.Classic {
		begun = p.Begun(slots)
	}
	for s := range slots.Each() {
		if keys[s] = onSource[s]; begun.Has(s) {
			keys[s] += p.Target.SlotKeys[s]
		}
	}
	p.counted = nil
	if read == SinceLastRead && begun.Empty() && book.Opened(slots).Empty() {
		p.counted = &counted{slots, p.sourceSeen, p.targetSeen}
	}
	book.Open(ledger.Opening{
		From: goal.PrimaryAtStart(p.Source).ID, To: goal.PrimaryAtStart(p.Target).ID,
		Source: p.SourceStatus.Mark, Slots: slots, Keys: keys, Atomic: kind == engine.Atomic,
	})
	book.Sending(begun, continuity.Of(p.Target))
	book.Stored(begun, continuity.Of(p.Target))
	if !begun.Empty() {
		book.NoteInherited(begun, p.Source, p.Target)
	}
}

// Begun is those of the slots in which the snapshot shows keys on the target, before it owns them.
func (p *Pair) Begun(slots slot.Set) slot.Set {
	return slots.Minus(p.Target.Slots).Filter(func(s slot.Slot) bool { return p.Target.SlotKeys[s] > 0 })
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
	excuse, err := p.excuseFor(slots, sum(counts))
	if err != nil {
		return err
	}
	switch {
	case missing <= excuse:
		p.Shared.Spots.Alert(missing, missing+sum(counts))
	case n == p.Target:
		p.Shared.Ledger.Lose(short, ledger.Short)
		return ErrKeysMissing
	default:
		p.Shared.Lost.add(&destination.ReplicaError{Replica: n, Why: fmt.Sprintf("lacks %s of %s", text.Count(missing, "key"), short.Phrase())})
	}
	return nil
}

// excuseFor is the most keys that clients and expiry can have taken from the slots since they were counted.
func (p *Pair) excuseFor(slots slot.Set, arrived int64) (int64, error) {
	book := p.Shared.Ledger
	if p.counted == nil || !p.counted.slots.Equal(slots) {
		return p.excuseSinceStart()
	}
	type reading struct {
		activity continuity.Activity
		err      error
	}
	ends := wait.All([]*topology.Node{p.Source, p.Target}, func(n *topology.Node) reading {
		earlier := p.counted.source
		if n == p.Target {
			earlier = p.counted.target
		}
		now, err := p.Shared.Cluster.To(n).Mark(p.Uncancelled)
		if err != nil {
			return reading{err: err}
		}
		if now.Lineage(earlier).Restarted {
			return reading{err: schedule.Passingf("%s has restarted", n)}
		}
		return reading{activity: book.See(now).Since(earlier).Activity}
	})
	if err := cmp.Or(ends[0].err, ends[1].err); err != nil {
		return 0, err
	}
	return ends[0].activity.Plus(ends[1].activity.AsDestination().HavingGained(arrived)).MostRemoved(), nil
}

// excuseSinceStart is for counts that an earlier round or a snapshot took.
func (p *Pair) excuseSinceStart() (int64, error) {
	for _, end := range slices.Compact([]*topology.Node{p.Source, p.Target}) {
		now, err := p.Shared.Cluster.To(end).Mark(p.Uncancelled)
		if err != nil {
			return 0, err
		}
		if now.Lineage(continuity.Of(end)).Restarted {
			return 0, schedule.Passingf("%s has restarted", end)
		}
		p.Shared.Ledger.See(now)
	}
	return p.Shared.Ledger.Activity().MostRemoved(), nil
}

func sum(counts map[slot.Slot]int64) (total int64) {
	for _, keys := range counts {
		total += keys
	}
	return total
}
