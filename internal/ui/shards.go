package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

type memberInfo struct {
	ID    topology.NodeID `json:"id"`
	Addr  topology.Addr   `json:"addr"`
	Zone  string          `json:"zone,omitempty"`
	State string          `json:"state"`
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
	m := memberInfo{n.ID, n.Addr, n.Zone, "up"}
	switch {
	case snap.OutOfReach(n):
		m.State = "unreachable"
	case !n.Live():
		m.State = "down"
	case n.IsReplica() && !n.InSync() && !snap.Offline && n.Allowed(topology.CheckVitals):
		m.State = "syncing"
	}
	return m
}

func (m memberInfo) String() string {
	if m.State == "up" {
		return m.Addr.String()
	}
	return fmt.Sprintf("%s (%s)", m.Addr, m.State)
}

// Info prints the report of ctl info.
func (u *UI) Info(snap *topology.Snapshot) {
	u.setReport(struct {
		Shards    []shardInfo       `json:"shards"`
		Uncounted []topology.NodeID `json:"uncounted,omitempty"`
	}{shardsOf(snap), topology.IDs(uncounted(snap))})
	if u.IsRedisCLI() {
		u.redisCLIInfo(snap)
	} else {
		u.shards(snap)
	}
}

// uncounted lists the primaries with slots whose keys a total lacks.
func uncounted(snap *topology.Snapshot) []*topology.Node {
	return slices.DeleteFunc(snap.Owners(), func(n *topology.Node) bool { return snap.Offline || (n.Live() && n.Allowed(topology.CheckVitals)) })
}

func shardsOf(snap *topology.Snapshot) []shardInfo {
	shards := []shardInfo{}
	for _, n := range snap.Primaries() {
		s := shardInfo{memberInfo: memberInfoOf(snap, n), Slots: n.Slots, SlotCount: n.Slots.Len(), Replicas: []memberInfo{}}
		if n.Live() && !snap.Offline && n.Allowed(topology.CheckVitals) {
			s.Keys, s.Memory, s.Maxmemory = new(n.Keys.Total()), &n.Memory.Used, n.Memory.Max
		}
		for _, r := range snap.AllReplicasOf(n.ID) {
			s.Replicas = append(s.Replicas, memberInfoOf(snap, r))
		}
		shards = append(shards, s)
	}
	return shards
}

// shards gives a shard a row for each of its replicas.
func (u *UI) shards(snap *topology.Snapshot) {
	t := table{{"PRIMARY", "ID", "ZONE", ">SLOTS", ">KEYS", ">MEMORY", "REPLICAS"}}
	shards, totalKeys := shardsOf(snap), int64(0)
	for _, s := range shards {
		row := []string{s.String(), s.ID.Short(), s.Zone, strconv.Itoa(s.SlotCount), "-", "-", "-"}
		if s.Keys != nil {
			row[4], row[5], totalKeys = text.Number(*s.Keys), text.Bytes(*s.Memory), totalKeys+*s.Keys
			if s.Maxmemory > 0 {
				row[5] += fmt.Sprintf(" %d%%", 100**s.Memory/s.Maxmemory)
			}
		}
		for i, r := range s.Replicas {
			if i > 0 {
				t.add(row...)
				row = make([]string, len(row))
			}
			row[6] = strings.TrimSpace(r.String() + " " + r.Zone)
		}
		t.add(row...)
	}
	if !slices.ContainsFunc(snap.Nodes, func(n *topology.Node) bool { return n.Zone != "" }) {
		t.drop("ZONE")
	}
	summary := fmt.Sprintf("%s, %s, %d of 16384 slots", text.Count(len(shards), "shard"), text.Count(len(snap.Nodes), "node"), slot.Count-snap.Uncovered().Len())
	if snap.Offline {
		t.drop("KEYS")
		t.drop("MEMORY")
	} else if missing := uncounted(snap); len(missing) > 0 {
		summary += fmt.Sprintf(", at least %s; the total lacks %s, which ctl could not read", text.Count(totalKeys, "key"), text.List(missing))
	} else {
		summary += ", " + text.Count(totalKeys, "key")
	}
	u.table(t, "ID", "ZONE")
	u.Say("%s.", summary)
}
