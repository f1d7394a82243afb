package explorer

import (
	"slices"

	"github.com/ctl/ctl/internal/model/handover"
)

// Limit names a risk that no order of requests closes. It is a heading in docs/safety.md.
type Limit string

// triggers is the set of unlucky moments that a history has had. None depends on which safeguards
// ctl has, so leaving one out is not excused.
type triggers uint8

const (
	keysUnreplicated triggers = 1 << iota
	claimUnreplicated
	sourceLostAtClaim
	importerReturned
	claimCameLate
	hearingFailed
)

// limits says which violations each trigger explains.
var limits = []struct {
	name     Limit
	trigger  triggers
	explains []Violation
}{
	{"late-claim", claimCameLate, []Violation{KeyLost, NoLastingOwner, ShardTakenBack}},
	{"target-crash", keysUnreplicated, []Violation{KeyLost}},
	{"target-crash", claimUnreplicated, []Violation{NoLastingOwner, ShardTakenBack}},
	{"taken-back", sourceLostAtClaim, []Violation{KeyLost, NoLastingOwner}},
	{"restarted-importer", importerReturned, []Violation{KeyLost, NoLastingOwner, ShardTakenBack}},
	{"unheard-claim", hearingFailed, []Violation{OwnerInDoubt}},
}

// Limits is every name that a counterexample can be given.
func Limits() (names []Limit) {
	for _, limit := range limits {
		names = append(names, limit.name)
	}
	return slices.Compact(names)
}

func (t triggers) explain(v Violation) Limit {
	for _, limit := range limits {
		if t&limit.trigger != 0 && slices.Contains(limit.explains, v) {
			return limit.name
		}
	}
	return ""
}

// noteOutage follows a primary's crash or freeze, or the start of its manual failover.
func (w *world) noteOutage(id ID) {
	c, request := &w.cluster, w.ctl.request
	if id == Source {
		// A broadcast takes milliseconds. Without one, the replica can stay ignorant for seconds.
		claiming := request == handover.ListKeys || isClaim(request) || request == handover.ConfirmArrival
		if c.Nodes[SourceReplica].Owner == Source && (claiming || c.broadcast[SourceReplica]) {
			w.triggers |= sourceLostAtClaim
		}
		return
	}
	if !c.owns(Target) && c.Nodes[Target].Keys&^c.Nodes[TargetReplica].Keys != 0 {
		w.triggers |= keysUnreplicated
	}
	// A replica of Valkey 8 names its primary as the owner before it has heard the new epoch, so there
	// ctl's wait for it does not close the window.
	if (!w.ctl.done || c.servers == handover.Valkey) && c.broadcast[TargetReplica] {
		w.triggers |= claimUnreplicated
	}
}

// noteGossip catches a replaced Valkey target that takes the slot on the strength of its old mark.
func (w *world) noteGossip(before *Cluster) {
	if before.Nodes[Target].replaced && !before.owns(Target) && w.cluster.owns(Target) {
		w.triggers |= importerReturned
	}
}

// noteRun follows a command that was accepted. A primary that is back after being replaced has no
// way to know it until it hears so, and neither has ctl.
func (w *world) noteRun(m Command, late bool) {
	unaware := func(id ID) bool { return w.cluster.Nodes[id].replaced && !w.cluster.Nodes[id].holding }
	switch {
	case m.isClaim() && (unaware(m.Target) || late && w.nodeFault):
		w.triggers |= claimCameLate
	case m.Keys != 0 && unaware(m.Target):
		w.triggers |= keysUnreplicated
	case m.Request == handover.ProbeSource && !late && unaware(m.Source):
		w.triggers |= sourceLostAtClaim
	}
}

func (w *world) noteFailure(r handover.Request) {
	if r == handover.AwaitSourceHearing && w.cluster.earlierBroadcast {
		w.triggers |= hearingFailed
	}
}
