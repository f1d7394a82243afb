package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

type memberInfo struct {
	ID    topology.NodeID `json:"id"`
	Addr  topology.Addr   `json:"addr"`
	Zone  string          `json:"zone,omitempty"`
	State figures.State   `json:"state"`
}

type shardInfo struct {
	memberInfo
	Slots     slot.Set     `json:"slots"`
	SlotCount int          `json:"slot_count"`
	Keys      *int64       `json:"keys,omitempty"`
	Memory    *int64       `json:"used_memory,omitempty"`
	Maxmemory int64        `json:"maxmemory,omitempty"`
	Replicas  []memberInfo `json:"replicas"`
}

func memberInfoOf(snap *topology.Snapshot, n *topology.Node) memberInfo {
	return memberInfo{n.ID, n.Addr, n.Zone, figures.StateOf(snap, n)}
}

func (m memberInfo) String() string {
	if m.State == figures.Up {
		return m.Addr.String()
	}
	return fmt.Sprintf("%s (%s)", m.Addr, m.State)
}

// Info prints the report of ctl info, which has a row for each node if it is wide.
func (u *UI) Info(snap *topology.Snapshot, wide bool) {
	var nodes []figures.Node
	if wide {
		nodes = figures.Of(snap, nil)
	}
	u.setReport(struct {
		Shards    []shardInfo       `json:"shards"`
		Uncounted []topology.NodeID `json:"uncounted,omitempty"`
		Nodes     []figures.Node    `json:"nodes,omitempty"`
	}{shardsOf(snap), topology.IDs(uncounted(snap)), nodes})
	switch {
	case wide:
		u.nodes(snap, nodes)
	case u.IsRedisCLI():
		u.redisCLIInfo(snap)
	default:
		u.shards(snap)
	}
}

// uncounted lists the primaries with slots whose keys a total lacks.
func uncounted(snap *topology.Snapshot) []*topology.Node {
	return slices.DeleteFunc(snap.Owners(), func(n *topology.Node) bool { return snap.Offline || figures.HasVitals(snap, n) })
}

func shardsOf(snap *topology.Snapshot) []shardInfo {
	shards := []shardInfo{}
	for _, n := range snap.Primaries() {
		s := shardInfo{memberInfo: memberInfoOf(snap, n), Slots: n.Slots, SlotCount: n.Slots.Len(), Replicas: []memberInfo{}}
		if figures.HasVitals(snap, n) {
			s.Keys, s.Memory, s.Maxmemory = new(n.Keys.Total()), &n.Memory.Used, n.Memory.Max
		}
		for _, r := range snap.AllReplicasOf(n.ID) {
			s.Replicas = append(s.Replicas, memberInfoOf(snap, r))
		}
		shards = append(shards, s)
	}
	return shards
}

// shards gives a shard a row for each of its replicas. Where a terminal has no room for that, it counts them.
func (u *UI) shards(snap *topology.Snapshot) {
	t := shardTable(snap, listReplicas)
	t.dropToFit(u.out.width, "ID", "ZONE")
	isLong := len(t) > max(u.out.height, usualHeight) && len(t)-1 > len(snap.Primaries())
	counted := u.out.width > 0 && (isLong || widthOf(t.render()) > u.out.width)
	if counted {
		t = shardTable(snap, countReplicas)
		t.dropToFit(u.out.width, "ID", "ZONE")
		t.shortenToFit(u.out.width, "  ", "PRIMARY", shortestName)
	}
	u.table(t)
	if u.Say("%s.", sizeOfCluster(snap)); counted {
		u.Say("ctl info --wide lists the replicas.")
	}
}

func listReplicas(replicas []memberInfo) (cells []string) {
	for _, r := range replicas {
		cells = append(cells, strings.TrimSpace(r.String()+" "+r.Zone))
	}
	return cells
}

func countReplicas(replicas []memberInfo) []string {
	up := len(slices.DeleteFunc(slices.Clone(replicas), func(r memberInfo) bool { return r.State != figures.Up }))
	if up == len(replicas) {
		return []string{strconv.Itoa(up)}
	}
	return []string{fmt.Sprintf("%d of %d up", up, len(replicas))}
}

func shardTable(snap *topology.Snapshot, describe func([]memberInfo) []string) table {
	t := table{{"PRIMARY", "ID", "ZONE", ">SLOTS", ">KEYS", ">MEMORY", "REPLICAS"}}
	for _, s := range shardsOf(snap) {
		row := []string{s.String(), s.ID.Short(), s.Zone, strconv.Itoa(s.SlotCount), "-", "-", "-"}
		if s.Keys != nil {
			row[4], row[5] = text.Number(*s.Keys), text.Bytes(*s.Memory)
			if s.Maxmemory > 0 {
				row[5] += fmt.Sprintf(" %d%%", 100**s.Memory/s.Maxmemory)
			}
		}
		for i, cell := range describe(s.Replicas) {
			if i > 0 {
				t.add(row...)
				row = make([]string, len(row))
			}
			row[6] = cell
		}
		t.add(row...)
	}
	if !slices.ContainsFunc(snap.Nodes, func(n *topology.Node) bool { return n.Zone != "" }) {
		t.drop("ZONE")
	}
	if snap.Offline {
		t.drop("KEYS")
		t.drop("MEMORY")
	}
	return t
}

func sizeOfCluster(snap *topology.Snapshot) string {
	summary := fmt.Sprintf("%s, %s, %d of 16384 slots", text.Count(len(snap.Primaries()), "shard"), text.Count(len(snap.Nodes), "node"), slot.Count-snap.Uncovered().Len())
	if snap.Offline {
		return summary
	}
	var keys int64
	for _, n := range snap.LivePrimaries() {
		keys += n.Keys.Total()
	}
	if missing := uncounted(snap); len(missing) > 0 {
		return summary + fmt.Sprintf(", at least %s; the total lacks %s, which ctl could not read", text.Count(keys, "key"), text.List(missing))
	}
	return summary + ", " + text.Count(keys, "key")
}
