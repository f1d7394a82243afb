package ledger

import (
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// Cause is why a slot's keys cannot be accounted for.
type Cause string

// The causes of missing keys.
const (
	Short     Cause = "short"      // the destination has fewer than clients and expiry can explain
	Dropped   Cause = "dropped"    // it lacked some just after it had acknowledged them
	Rejected  Cause = "rejected"   // the destination logged errors while it imported them
	TakenBack Cause = "taken back" // the destination lost the slot again, and deleted them
	Unproven  Cause = "unproven"   // the destination's successor cannot be shown to have them
	Silent    Cause = "silent"     // the destination's shard has no primary that answers
	Reverted  Cause = "reverted"   // their shard went back to older data, whether or not they moved
)

// The causes of keys that may not be as clients left them.
const (
	Outdated      Cause = "outdated"       // they came from a primary that had just been replaced
	Unmarked      Cause = "unmarked"       // a promoted source took writes without knowing that keys had moved
	Resurfaced    Cause = "resurfaced"     // the source has older copies of keys that had moved
	LateSource    Cause = "late source"    // a replaced source may yet run a MIGRATE, or has
	HalfClaimed   Cause = "half claimed"   // the target failed over with a claim that only its replica had run
	RolledBack    Cause = "rolled back"    // clients wrote while the keys were on their way back
	CancelledLate Cause = "cancelled late" // a job's source took writes again while the target took the slots
	LateBatch     Cause = "late batch"     // the target has copies of keys that clients had deleted on the source
)

// Loss is slots whose keys cannot be accounted for.
type Loss struct {
	Cause   Cause
	Shard   *topology.Node // its primary at the start
	Slots   slot.Set
	Missing int64    // how many fewer keys the slots have
	Keys    []string // those that are known to be affected
	// Excused is how many of the missing keys clients and expiry can have removed.
	Excused int64
}

func (l Loss) String() string {
	slots := l.Slots.FullPhrase()
	switch l.Cause {
	case Dropped:
		return fmt.Sprintf("%s acknowledged keys of %s and did not keep them, and no deletion or expiry explains it%s",
			l.Shard, slots, l.named())
	case Rejected:
		return fmt.Sprintf("%s rejected commands while it imported %s, as its log shows%s", l.Shard, slots, l.fewer())
	case TakenBack:
		return fmt.Sprintf("another node took %s back just after the move, and %s deleted the keys", slots, l.Shard)
	case Unproven:
		return fmt.Sprintf("%s restarted or was replaced, and ctl cannot confirm that its shard has the keys of %s%s",
			l.Shard, slots, l.fewer())
	case Silent:
		return fmt.Sprintf("%s was sent the keys of %s, and its shard has no primary that answers", l.Shard, slots)
	case Reverted:
		return fmt.Sprintf("%s restarted or was replaced with older data, and %s %s", l.Shard, slots, l.lost())
	case Outdated:
		return fmt.Sprintf("%s failed over just as it handed over %s, so writes that its new primary accepted in that moment may be missing",
			l.Shard, slots)
	case Unmarked:
		return fmt.Sprintf("%s failed over during the move of %s, and its new primary took writes before it knew that keys had moved, "+
			"so a write or a deletion may have missed its key%s", l.Shard, slots, l.named())
	case Resurfaced:
		return fmt.Sprintf("%s restarted or was replaced with older data during the move of %s, and had old copies of keys that had moved, "+
			"so deleted keys may be back, and recent writes missing%s", l.Shard, slots, l.named())
	case LateSource:
		return fmt.Sprintf("%s froze with keys of %s still to send, and was replaced; it sends them when it wakes, "+
			"which brings back any that clients have deleted", l.Shard, slots)
	case CancelledLate:
		return fmt.Sprintf("a job of %s was cancelled, or timed out, just as %s changed owner, so writes of that moment may be missing", l.Shard, slots)
	case HalfClaimed:
		return fmt.Sprintf("%s failed over just as it took %s, and may take its shard back without its heir's writes", l.Shard, slots)
	case RolledBack:
		return fmt.Sprintf("clients wrote while the keys of %s were on their way back, so a write or a deletion may have missed its key%s",
			slots, l.named())
	case LateBatch:
		return fmt.Sprintf("%s had copies of keys of %s that clients deleted on the source before ctl could remove them, "+
			"so old values may be back%s", l.Shard, slots, l.named())
	}
	return fmt.Sprintf("keys of %s are missing on %s, and no deletion or expiry explains it%s", slots, l.Shard, l.fewer())
}

func (l Loss) fewer() string {
	switch {
	case l.Missing == 0:
		return ""
	case l.Excused > 0 && l.Excused < l.Missing:
		return fmt.Sprintf(": there are %s fewer than were sent, and clients or expiry can have removed %s",
			text.Count(l.Missing, "key"), text.Number(l.Excused))
	}
	return fmt.Sprintf(": there are %s fewer than were sent", text.Count(l.Missing, "key"))
}

// lost says so only of the keys that nobody can have removed.
func (l Loss) lost() string {
	switch {
	case l.Excused == 0:
		return "lost " + text.Count(l.Missing, "key")
	case l.Excused < l.Missing:
		return "lost at least " + text.Count(l.Missing-l.Excused, "key")
	}
	return fmt.Sprintf("may have lost up to %s", text.Count(l.Missing, "key"))
}

func (l Loss) named() string {
	if len(l.Keys) == 0 {
		return ""
	}
	var quoted []string
	for _, name := range l.Keys {
		quoted = append(quoted, text.Key(name))
	}
	return fmt.Sprintf(" (%s: %s)", text.Count(len(l.Keys), "key"), text.List(quoted))
}

// Remedy is what the operator can do about it.
func (l Loss) Remedy() string {
	switch l.Cause {
	case Silent:
		return "bring that node back, or let a replica replace it"
	case Dropped:
		return "find out why the target drops keys before you move more, and restore the missing ones from a backup"
	case LateSource:
		return "if that node is still frozen, kill it instead of letting it wake"
	case Outdated, Unmarked, Resurfaced, LateBatch, HalfClaimed, RolledBack, CancelledLate:
		return "have the application check what it wrote to those slots during the move"
	}
	return "compare those slots with a backup, and restore what is missing"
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

func (ls *losses) add(cause Cause, shard *topology.Node, s slot.Slot, missing int64, keys ...string) {
	i := slices.IndexFunc(*ls, func(g *group) bool { return g.loss.Cause == cause && g.loss.Shard == shard })
	if i < 0 {
		i, *ls = len(*ls), append(*ls, &group{loss: Loss{Cause: cause, Shard: shard}})
	}
	g := (*ls)[i]
	g.slots = append(g.slots, s)
	g.loss.Missing += missing
	g.loss.Keys = append(g.loss.Keys, keys...)
}

func (ls losses) missing() (keys int64) {
	for _, g := range ls {
		keys += g.loss.Missing
	}
	return keys
}

func (ls losses) list(excused int64) (list []Loss) {
	for _, g := range ls {
		g.loss.Slots, g.loss.Excused = slot.Of(g.slots...), excused
		list = append(list, g.loss)
	}
	return list
}
