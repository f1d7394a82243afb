package topology

import (
	"slices"
	"time"
)

// Hearsay is what the members that answered know of one that did not.
type Hearsay struct {
	// InTouch is true if a member has heard from it since any other began to miss it.
	InTouch bool
	// Silence is how long ago a member last heard from it. It is 0 if no view says.
	Silence time.Duration
}

// witness is a view with the time on its own server's clock, so that clocks need not agree.
type witness struct {
	view    *View
	now     UnixMilli
	timeout time.Duration
}

// newWitness falls back on the view's latest time, for a listing or a user who may not read INFO.
func newWitness(view *View, facts Facts) witness {
	w := witness{view, facts.Clock, facts.Settings.NodeTimeout()}
	for _, m := range view.Members {
		w.now = max(w.now, m.PingSent, m.PongReceived)
	}
	return w
}

func (w witness) age(t UnixMilli) time.Duration {
	const longest = UnixMilli(1 << 42) // keeps a damaged listing from overflowing
	return time.Duration(min(w.now-t, longest)) * time.Millisecond
}

// hears goes by the link more than by the flags, which come late and go late.
func (w witness) hears(m *Member) bool {
	const roundTrip = 500 * time.Millisecond
	return m.Connected && m.PongReceived != 0 && (m.PingSent == 0 || w.age(m.PingSent) < roundTrip) &&
		(!m.Failing() || (m.Answering && !m.Has(FlagNoAddr) && w.age(m.PongReceived) < w.timeout/2))
}

func hearsayOn(id NodeID, witnesses []witness) (h Hearsay) {
	var heard, missed, pongs, pings []time.Duration
	for _, w := range witnesses {
		if !w.view.Knows(id) {
			continue
		}
		m := w.view.Member(id)
		if m.PongReceived != 0 {
			pongs = append(pongs, w.age(m.PongReceived))
		}
		switch {
		case w.hears(m):
			heard = append(heard, w.age(m.PongReceived))
		case m.PingSent != 0:
			missed, pings = append(missed, w.age(m.PingSent)), append(pings, w.age(m.PingSent))
		default: // the link has only just dropped
			missed = append(missed, 0)
		}
	}
	h.InTouch = len(heard) > 0 && (len(missed) == 0 || slices.Min(heard) < slices.Min(missed))
	if len(pongs) > 0 {
		h.Silence = slices.Min(pongs)
	} else if len(pings) > 0 { // every witness has started since, and has been asking for this long
		h.Silence = slices.Max(pings)
	}
	return h
}

// SeenByPeers reports whether n did not answer ctl, though the cluster has not lost touch with it.
// Nothing may be given up, replaced or removed on account of such a node.
func (s *Snapshot) SeenByPeers(n *Node) bool {
	return !n.Live() && n.Hearsay.InTouch && !n.Fault.WasReset
}

// OutOfReach reports whether n is known to be well, so that the fault lies between it and ctl.
// A node that has just frozen keeps its links, so after a timeout that takes a newer pong.
func (s *Snapshot) OutOfReach(n *Node) bool {
	if !s.SeenByPeers(n) {
		return false
	}
	if n.Fault.Kind == Frozen {
		return n.Hearsay.Silence < n.Fault.Unanswered
	}
	return n.Fault.Kind == Down || n.Fault.Kind == Replaced
}

// MayBeFrozen reports whether n timed out, and no member has yet either heard from it or missed it.
func (s *Snapshot) MayBeFrozen(n *Node) bool {
	return s.SeenByPeers(n) && n.Fault.TimedOut && !s.OutOfReach(n)
}

// LongGone reports whether an absent node is past coming back: it has lost its address, or has been
// silent for longer than a reboot takes.
func (s *Snapshot) LongGone(n *Node) bool {
	return !n.Live() && !s.SeenByPeers(n) &&
		(n.Fault.Kind == Replaced || !n.Addr.Known() || n.Has(FlagNoAddr) || n.Hearsay.Silence >= time.Hour)
}

// Forgot reports whether n lists members of the cluster, none of which lists n.
func (s *Snapshot) Forgot(n *Node) bool {
	others := s.Where(func(o *Node) bool { return o.ID != n.ID && o.View != nil })
	return slices.ContainsFunc(others, func(o *Node) bool { return n.View.Knows(o.ID) }) &&
		!slices.ContainsFunc(others, func(o *Node) bool { return o.View.Knows(n.ID) })
}
