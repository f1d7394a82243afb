package migrate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/system/wait"
)

// record enters slots in the ledger before they move. onSource is what the source holds in them.
func (l *lane) record(slots slot.Set, onSource map[slot.Slot]int64, engine Engine) {
	keys, begun := map[slot.Slot]int64{}, slot.Set{}
	if engine == Classic {
		begun = slots.Minus(l.to.Slots).Filter(func(s slot.Slot) bool { return l.to.SlotKeys[s] > 0 })
	}
	for s := range slots.Each() {
		if keys[s] = onSource[s]; begun.Has(s) {
			keys[s] += l.to.SlotKeys[s]
		}
	}
	l.ledger.Open(ledger.Opening{From: l.origin(l.from).ID, To: l.origin(l.to).ID, Slots: slots, Keys: keys, Atomic: engine == Atomic})
	l.ledger.Sending(begun, l.to.ID, l.to.Vitals)
	l.ledger.Stored(begun, l.to.ID, l.to.Vitals)
}

// confirmArrival waits for the target's replicas to have slots that it now owns, since one promoted
// without that knowledge would leave them with no owner, and then counts the keys on each node.
func (l *lane) confirmArrival(slots slot.Set) error {
	if err := l.awaitTargetReplicas(l.steady, slots); err != nil {
		return fmt.Errorf("handing over %s: %w", slots.Phrase(), err)
	}
	type count struct {
		keys map[slot.Slot]int64
		err  error
	}
	shard := append([]*topology.Node{l.to}, l.neededReplicas(l.snap, l.to)...)
	for i, c := range wait.All(shard, func(n *topology.Node) count {
		keys, err := l.Cluster.To(n).CountEverywhere(l.steady, l.databases(), slots)
		return count{keys, err}
	}) {
		n, counts := shard[i], c.keys
		if c.err != nil {
			return c.err
		}
		if n == l.to {
			l.ledger.Counted(slots.Minus(l.baseline(l.to)), counts)
		}
		if err := l.requireNoShortfall(n, slots, counts); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(l.snap.ReplicasOf(l.to.ID), l.lost.has) {
		l.ledger.Replicated(slots)
	}
	return nil
}

// databases is every one that either end is known to have had keys in.
func (l *lane) databases() []topology.DB {
	dbs := slices.Concat(l.from.Keys.DBs(), l.source.Keys.DBs(), l.target.Keys.DBs())
	slices.Sort(dbs)
	return slices.Compact(dbs)
}

var errKeysMissing = errors.New("keys are missing")

func (l *lane) requireNoShortfall(n *topology.Node, slots slot.Set, counts map[slot.Slot]int64) error {
	if slots.Overlaps(l.ledger.With(ledger.Rejected)) {
		return errKeysMissing
	}
	short, missing := l.ledger.Shortfall(slots, counts)
	if missing == 0 {
		return nil
	}
	var activity ledger.Activity
	for _, end := range slices.Compact([]*topology.Node{l.from, l.to}) {
		facts, err := l.Cluster.To(end).Activity(l.steady)
		if err != nil {
			return err
		}
		if facts.RunID != end.RunID {
			return passingf("%s has restarted", end)
		}
		activity.Add(l.start, end.ID, facts, end == l.to)
		// Only the verdict at the end hears from every node that has served these slots.
		activity.Removed = activity.Removed || l.origin(end).ID != end.ID || l.from == l.to
	}
	switch {
	case activity.Explains(missing):
	case n == l.to:
		l.ledger.Lose(short, ledger.Short)
		return errKeysMissing
	default:
		l.lost.add(&destination.ReplicaError{Replica: n, Why: fmt.Sprintf("lacks %s of %s", text.Count(missing, "key"), short.Phrase())})
	}
	return nil
}
