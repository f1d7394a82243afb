package compare

import "time"

// Tolerance is how far apart two expiry times may be, since a copy takes time to arrive.
const Tolerance = 2 * time.Second

// life is whether a key exists, and until when.
type life struct {
	exists bool
	// It ends between these times on ctl's clock, which are zero for a key that does not expire.
	earliest, latest time.Time
	skew             time.Duration // how far its server's clock is ahead of ctl's
}

func (l life) expires() bool { return !l.latest.IsZero() }

// mayHaveEnded reports whether a faithful copy of the key may have expired on the other server by now.
func (l life) mayHaveEnded(other life, now time.Time) bool {
	return l.expires() && l.earliest.Before(now.Add(Tolerance+max(other.skew-l.skew, 0)))
}

// endsWith accepts either the same time left or the same time on each server's own clock. Where
// the clocks differ, a copy can keep only one of the two.
func (l life) endsWith(o life) bool {
	if !l.expires() || !o.expires() {
		return l.expires() == o.expires()
	}
	within := func(shift time.Duration) bool {
		return l.earliest.Add(shift).Sub(o.latest) <= Tolerance && o.earliest.Sub(l.latest.Add(shift)) <= Tolerance
	}
	return within(0) || within(l.skew-o.skew)
}

// judge says how a key differs, given both readings, which were made before now.
func judge(source, target life, sameValue bool, now time.Time) Kind {
	switch {
	case source.exists && !target.exists && !source.mayHaveEnded(target, now):
		return Missing
	case target.exists && !source.exists && !target.mayHaveEnded(source, now):
		return Extra
	case !source.exists || !target.exists:
		return same
	case !sameValue:
		return OtherValue
	case !source.endsWith(target):
		return OtherExpiry
	}
	return same
}
