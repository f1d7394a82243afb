package ui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/internal/verb/backup"
	"github.com/ctl/ctl/internal/verb/call"
	"github.com/ctl/ctl/internal/verb/delnode"
)

// UseRedisCLI adds the lines that scripts written for redis-cli match. It keeps standard error for
// errors, since those scripts take anything there for one.
func (u *UI) UseRedisCLI() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.redisCLI.Store(true)
	u.side = u.stdout
}

// IsRedisCLI reports whether the command line was in redis-cli's spelling.
func (u *UI) IsRedisCLI() bool { return u.redisCLI.Load() }

// EnteredAt records the address that the operator gave.
func (u *UI) EnteredAt(addr topology.Addr) { u.entry = addr }

// Entry is the address that the operator gave, if any.
func (u *UI) Entry() topology.Addr { return u.entry }

// RedisCLIAdding is the first line of add-node.
func (u *UI) RedisCLIAdding(addr topology.Addr) {
	u.Line(">>> Adding node %s to cluster %s", bareAddr(addr), bareAddr(u.entry))
}

// RedisCLIRemoving is the first line of del-node.
func (u *UI) RedisCLIRemoving(name string) {
	u.Line(">>> Removing node %s from cluster %s", name, bareAddr(u.entry))
}

func (u *UI) redisCLIStarted(action operation.Action) {
	switch a := action.(type) {
	case *call.Command:
		u.Line(">>> Calling %s", strings.Join(call.Shown(a.Words), " "))
	case *delnode.Removal:
		for _, name := range a.Gone {
			u.Line("[ERR] No such node ID %s", name)
		}
		for _, n := range a.Nodes {
			u.Line(">>> Sending CLUSTER FORGET messages to the cluster...")
			if n.Live() {
				u.Line(">>> Sending CLUSTER RESET SOFT to the deleted node.")
				u.Line("    (ctl sends HARD in its place, which also gives the node a new id.)")
			} else {
				u.Line(">>> WARNING: Could not connect to node %s, unable to send CLUSTER RESET.", bare(n))
			}
		}
	}
}

// RedisCLIRefusal prints redis-cli's words for an error, if it has any.
func (u *UI) RedisCLIRefusal(err error) {
	switch e, ok := errors.AsType[*guard.NotEmptyError](err); {
	case !ok:
	case e.Has == guard.Functions:
		u.Line(">>> New node already contains functions and can not be added to the cluster. Use FUNCTION FLUSH and try again.")
	case e.Has == guard.Slots:
		u.Line("[ERR] Node %s is not empty! Reshard data away and try again.", bare(e.Node))
	default:
		u.Line("[ERR] Node %s is not empty. Either the node already knows other nodes (check with CLUSTER NODES) or contains some key in database 0.", bare(e.Node))
	}
}

// speaksValkey reports whether the cluster's own client has Valkey's wording.
func speaksValkey(snap *topology.Snapshot) bool {
	return slices.ContainsFunc(snap.Live(), func(n *topology.Node) bool { return n.Server.Flavor == topology.Valkey && n.Server.AtLeast(8, 0) })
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
	case *delnode.Removal:
		for _, n := range a.Nodes {
			if speaksValkey(a.Snapshot) {
				u.Line("[OK] Node %s removed from the cluster.", n.ID)
			}
		}
	case *backup.Action:
		u.Line("[OK] Backup created into: %s", a.Dir)
	}
}

// redisCLIInfo prints the summary lines of redis-cli --cluster info, for scripts that match them.
func (u *UI) redisCLIInfo(snap *topology.Snapshot) {
	primaries, keys := snap.LivePrimaries(), int64(0)
	primaryWord, replicaWord := "masters", "slaves"
	if speaksValkey(snap) {
		primaryWord, replicaWord = "primaries", "replicas"
	}
	for _, n := range primaries {
		u.Line("%s (%s...) -> %d keys | %d slots | %d %s.", bare(n), n.ID.Short(), n.Keys.Total(), n.Slots.Len(), len(snap.LiveReplicasOf(n.ID)), replicaWord)
		keys += n.Keys.Total()
	}
	u.Line("[OK] %d keys in %d %s.", keys, len(primaries), primaryWord)
	u.Line("%.2f keys per slot on average.", float64(keys)/slot.Count)
	if missing := uncounted(snap); len(missing) > 0 {
		u.Line("[WARNING] The total lacks %s.", text.List(missing))
	}
}

// RedisCLICheck prints the lines of redis-cli --cluster check.
func (u *UI) RedisCLICheck(snap *topology.Snapshot, findings health.Findings) {
	u.Idle()
	u.Line(">>> Performing Cluster Check (using node %s)", bareAddr(u.entry))
	for _, n := range slices.SortedStableFunc(slices.Values(snap.Live()), plan.RedisCLI{Entry: u.entry}.Order(snap)) {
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
	for _, f := range findings.WithSetupAsWarnings() {
		if f.IsError() {
			u.Line("[ERR] %s", f.Message)
		} else if slices.Contains(health.Errors, f.Code) {
			u.Line("[WARNING] %s", f.Message)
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
func bare(n *topology.Node) string { return bareAddr(n.Addr) }

func bareAddr(a topology.Addr) string { return fmt.Sprintf("%s:%d", a.Host, a.Port) }

func eachSlot(s slot.Set) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(s.List()), "[]"), " ", ",")
}
