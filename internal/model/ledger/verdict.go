package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Cause is why a slot's keys cannot be accounted for.
type Cause string

// The causes.
const (
	Short     Cause = "short"      // the destination has fewer, and nothing that clients did explains it
	Rejected  Cause = "rejected"   // the destination logged errors while it imported them
	TakenBack Cause = "taken back" // the destination lost the slot again, and deleted them
	Unproven  Cause = "unproven"   // the destination's successor cannot be shown to have them
	Outdated  Cause = "outdated"   // a job may have copied them from a primary that had just been replaced
	Silent    Cause = "silent"     // the destination's shard has no primary that answers
	Reverted  Cause = "reverted"   // their shard went back to older data, whether or not they moved
)

// Loss is slots whose keys cannot be accounted for.
type Loss struct {
	Cause   Cause
	Shard   *topology.Node // its primary at the start
	Slots   slot.Set
	Missing int64 // how many fewer keys the slots have
}

func (l Loss) String() string {
	slots, fewer := l.Slots.FullPhrase(), ""
	if l.Missing > 0 {
		fewer = fmt.Sprintf(": there are %s fewer than were sent", text.Count(l.Missing, "key"))
	}
	switch l.Cause {
	case Rejected:
		return fmt.Sprintf("%s rejected commands while it imported %s, as its log shows%s", l.Shard, slots, fewer)
	case TakenBack:
		return fmt.Sprintf("another node took %s back just after the move, and %s deleted the keys", slots, l.Shard)
	case Unproven:
		return fmt.Sprintf("%s restarted or was replaced, and ctl cannot confirm that its shard has the keys of %s%s", l.Shard, slots, fewer)
	case Outdated:
		return fmt.Sprintf("the source failed over just as %s took %s, so writes that its new primary accepted in that moment may be missing%s", l.Shard, slots, fewer)
	case Silent:
		return fmt.Sprintf("%s was sent the keys of %s, and its shard has no primary that answers", l.Shard, slots)
	case Reverted:
		return fmt.Sprintf("%s restarted or was replaced with older data, and %s lost %s", l.Shard, slots, text.Count(l.Missing, "key"))
	}
	return fmt.Sprintf("keys of %s are missing on %s, and no deletion or expiry explains it%s", slots, l.Shard, fewer)
}

// Losses is the verdict on a run, from a snapshot that Follow has seen.
func (l *Ledger) Losses(snap *topology.Snapshot, primaryOf PrimaryOf) []Loss {
	primaryOf = remembered(primaryOf)
	activity := l.activity(snap, primaryOf)
	var found losses
	var short losses
	l.each(slot.All(), func(s slot.Slot, e *entry) {
		shard := l.start.Node(e.to)
		if primaryOf(e.to) == nil {
			if from := primaryOf(e.from); e.before > 0 && e.mayHaveLeft(s, from) {
				found.add(cmp.Or(e.cause, Silent), shard, s, 0)
			}
			return
		}
		held, known := keysOf(snap, s)
		missing := max(e.before-held, 0)
		// Clients can explain a shortfall, but hardly that a successor has none of many keys.
		const many = 10
		switch {
		case e.cause == Unproven && (e.before == 0 || (missing == 0 && !activity.Wrote)): // with no writer, counts are proof
		case e.cause != "":
			found.add(e.cause, shard, s, missing)
		case known && e.disturbed && held == 0 && e.before >= many:
			found.add(Unproven, shard, s, missing)
		case known && missing > 0:
			short.add(Short, shard, s, missing)
		}
	})
	if !activity.Explains(short.missing()) {
		found = append(found, short...)
	}
	named := SlotsOf(found.list())
	for _, sh := range l.shards {
		for s := range sh.doubt.Minus(named).Each() {
			// An owner that does not answer counts as having none, which errs towards an alarm.
			if held, _ := keysOf(snap, s); held < sh.first.SlotKeys[s] {
				found.add(Reverted, sh.first, s, sh.first.SlotKeys[s]-held)
			}
		}
	}
	return found.list()
}

func (e *entry) mayHaveLeft(s slot.Slot, from *topology.Node) bool {
	if e.atomic && !e.handedOver && from != nil && from.Slots.Has(s) && from.SlotKeys[s] > 0 {
		return false
	}
	return e.stored != nil || e.sentTo != nil || e.cause != ""
}

// keysOf counts a slot's keys on its owner, and on every primary while it is open or has no owner.
// The count is not known while the owner does not answer. That is then the source, so the run
// has not finished, and fails for that.
func keysOf(snap *topology.Snapshot, s slot.Slot) (keys int64, known bool) {
	owner := snap.OwnerOf(s)
	settled := owner != nil && owner.Live() && owner.Migrating[s] == ""
	for _, n := range snap.Nodes {
		if n == owner || !settled || n.Importing[s] != "" {
			keys += n.SlotKeys[s]
		}
	}
	return keys, owner == nil || owner.Live()
}

// activity includes former primaries, such as a source that has given away its last slot.
func (l *Ledger) activity(snap *topology.Snapshot, primaryOf PrimaryOf) Activity {
	a := l.NoActivity()
	for _, sh := range l.shards {
		n := primaryOf(sh.first.ID)
		if n != nil {
			a.Add(l.start, n.ID, n.Facts, !l.OpenedTowards(sh.first.ID).Empty())
		}
		if first := snap.Node(sh.first.ID); first == nil || !first.Live() {
			a.Removed = true // it cannot say what its clients did
		} else if first != n {
			a.Add(l.start, first.ID, first.Facts, false)
		}
	}
	return a
}

// SlotsOf is every slot that the losses name.
func SlotsOf(losses []Loss) (slots slot.Set) {
	for _, loss := range losses {
		slots = slots.Union(loss.Slots)
	}
	return slots
}

// losses groups slots by cause and shard.
type losses []*group

type group struct {
	loss  Loss
	slots []slot.Slot
}

func (ls *losses) add(cause Cause, shard *topology.Node, s slot.Slot, missing int64) {
	i := slices.IndexFunc(*ls, func(g *group) bool { return g.loss.Cause == cause && g.loss.Shard == shard })
	if i < 0 {
		i, *ls = len(*ls), append(*ls, &group{loss: Loss{Cause: cause, Shard: shard}})
	}
	g := (*ls)[i]
	g.slots, g.loss.Missing = append(g.slots, s), g.loss.Missing+missing
}

func (ls losses) missing() (keys int64) {
	for _, g := range ls {
		keys += g.loss.Missing
	}
	return keys
}

func (ls losses) list() (list []Loss) {
	for _, g := range ls {
		g.loss.Slots = slot.Of(g.slots...)
		list = append(list, g.loss)
	}
	return list
}
