package ui

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/ensure"
)

func (u *UI) ensured(v *ensure.Verdict) {
	snap := v.Check.Snapshot
	u.findings(snap, v.Check.Findings)
	if len(v.Others) > 0 {
		u.Say("These members are not listed, and stay unless you add --prune: %s.", text.List(v.Others))
	}
	replicas := snap.Where(func(n *topology.Node) bool { return n.IsReplica() && n.Live() })
	shape := fmt.Sprintf("%s and %s", text.Count(len(snap.Owners()), "primary"), text.Count(len(replicas), "replica"))
	if v.Changed {
		u.Done("the cluster is as listed, with %s.", shape)
	} else {
		u.Say("Nothing to do: the cluster is as listed, with %s.", shape)
	}
}
