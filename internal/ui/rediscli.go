package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/internal/verb/backup"
	"github.com/ctl/ctl/internal/verb/call"
	"github.com/ctl/ctl/internal/verb/delnode"
)

// UseRedisCLI adds the lines that scripts written for redis-cli match.
func (u *UI) UseRedisCLI() { u.redisCLI.Store(true) }

// IsRedisCLI reports whether the command line was in redis-cli's spelling.
func (u *UI) IsRedisCLI() bool { return u.redisCLI.Load() }

func (u *UI) redisCLIStarted(action operation.Action) {
	if a, ok := action.(*delnode.Removal); ok {
		for _, n := range a.Nodes {
			u.Line(">>> Removing node %s from cluster %s", n.ID, a.Snapshot.Live()[0])
		}
	}
}

func (u *UI) redisCLIEnded(action operation.Action, err error) {
	if a, ok := action.(*call.Timeout); ok {
		failed := len(call.Failed(a.Outcomes))
		u.Line(">>> New node timeout set. %d OK, %d ERR.", len(a.Outcomes)-failed, failed)
	}
	if err != nil {
		return
	}
	switch a := action.(type) {
	case *addnode.Join:
		u.Line("[OK] New node added correctly.")
	case *backup.Action:
		u.Line("[OK] Backup created into: %s", a.Dir)
	}
}

// redisCLIInfo prints the summary lines of redis-cli --cluster info, for scripts that match them.
func (u *UI) redisCLIInfo(snap *topology.Snapshot) {
	primaries, keys := snap.LivePrimaries(), int64(0)
	for _, n := range primaries {
		u.Line("%s (%s...) -> %d keys | %d slots | %d slaves.", bare(n), n.ID.Short(), n.Keys.Total(), n.Slots.Len(), len(snap.LiveReplicasOf(n.ID)))
		keys += n.Keys.Total()
	}
	u.Line("[OK] %d keys in %d masters.", keys, len(primaries))
	u.Line("%.2f keys per slot on average.", float64(keys)/slot.Count)
	if missing := uncounted(snap); len(missing) > 0 {
		u.Line("[WARNING] The total lacks %s.", text.List(missing))
	}
}

// RedisCLICheck prints the lines of redis-cli --cluster check.
func (u *UI) RedisCLICheck(snap *topology.Snapshot, findings health.Findings) {
	u.Idle()
	u.Line(">>> Performing Cluster Check (using node %s)", bare(snap.Live()[0]))
	for _, n := range snap.Live() {
		u.redisCLINode(snap, n)
	}
	if len(findings.With(health.ViewsDisagree, health.DoubleOwner, health.PeerUnseen)) == 0 {
		u.Line("[OK] All nodes agree about slots configuration.")
	} else {
		u.Line("[ERR] Nodes don't agree about configuration!")
	}
	u.Line(">>> Check for open slots...")
	for _, n := range snap.LivePrimaries() {
		if len(n.Migrating) > 0 {
			u.Line("[WARNING] Node %s has slots in migrating state %s.", bare(n), eachSlot(slot.KeysOf(n.Migrating)))
		}
		if len(n.Importing) > 0 {
			u.Line("[WARNING] Node %s has slots in importing state %s.", bare(n), eachSlot(slot.KeysOf(n.Importing)))
		}
	}
	if open := snap.Open(); !open.Empty() {
		u.Line("[WARNING] The following slots are open: %s.", eachSlot(open))
	}
	u.Line(">>> Check slots coverage...")
	if len(findings.With(health.UncoveredSlot)) == 0 && !slices.ContainsFunc(snap.Owners(), func(n *topology.Node) bool { return !n.Live() }) {
		u.Line("[OK] All 16384 slots covered.")
	} else {
		u.Line("[ERR] Not all 16384 slots are covered by nodes.")
	}
	for _, f := range findings {
		if f.Severity == health.Error {
			u.Line("[ERR] %s", f.Message)
		}
	}
}

func (u *UI) redisCLINode(snap *topology.Snapshot, n *topology.Node) {
	if n.IsReplica() {
		u.Line("S: %s %s", n.ID, bare(n))
		u.Line("   slots: (0 slots) slave")
		u.Line("   replicates %s", n.Primary)
		return
	}
	slots := " "
	if !n.Slots.Empty() {
		slots = "[" + strings.ReplaceAll(n.Slots.String(), ",", "],[") + "] "
	}
	u.Line("M: %s %s", n.ID, bare(n))
	u.Line("   slots:%s(%d slots) master", slots, n.Slots.Len())
	if replicas := len(snap.LiveReplicasOf(n.ID)); replicas > 0 {
		u.Line("   %d additional replica(s)", replicas)
	}
}

// bare is an address as redis-cli writes it, with no brackets around IPv6.
func bare(n *topology.Node) string { return fmt.Sprintf("%s:%d", n.Addr.Host, n.Addr.Port) }

func eachSlot(s slot.Set) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(s.List()), "[]"), " ", ",")
}
