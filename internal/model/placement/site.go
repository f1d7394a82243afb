// Package placement spreads shards over zones and hosts, and says what losing one would cost.
// It does no I/O.
package placement

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
)

// Level is a kind of failure domain.
type Level string

// The levels.
const (
	Zone Level = "zone"
	Host Level = "host"
)

var levels = []Level{Zone, Host}

// Domain is a zone or a host: nodes that fail together.
type Domain struct {
	Level Level
	Name  string
}

func (d Domain) String() string { return string(d.Level) + " " + d.Name }

// domainOf has an empty name for a node with no zone.
func domainOf(n *topology.Node, level Level) Domain {
	if level == Zone {
		return Domain{Zone, n.Zone}
	}
	return Domain{Host, n.Addr.Host}
}

func together(a, b *topology.Node, level Level) bool {
	d := domainOf(a, level)
	return d.Name != "" && d == domainOf(b, level)
}

// FailTogether reports whether two nodes share a zone or a host.
func FailTogether(a, b *topology.Node) bool { return together(a, b, Zone) || together(a, b, Host) }

// Shard is a primary and its replicas.
type Shard struct {
	Primary  *topology.Node
	Replicas []*topology.Node
}

// Members is the primary, then the replicas.
func (s Shard) Members() []*topology.Node { return append([]*topology.Node{s.Primary}, s.Replicas...) }

// ShardsOf lists the live shards that have slots, with the replicas that could take over.
func ShardsOf(snap *topology.Snapshot) []Shard {
	replicas := map[topology.NodeID][]*topology.Node{}
	for _, n := range snap.Live() {
		if n.InSync() || (n.IsReplica() && (snap.Offline || !n.Allowed(topology.CheckVitals))) {
			replicas[n.Primary] = append(replicas[n.Primary], n)
		}
	}
	var shards []Shard
	for _, n := range snap.Owners() {
		if n.Live() {
			shards = append(shards, Shard{n, replicas[n.ID]})
		}
	}
	return shards
}

// Zones maps the operator's names for hosts or nodes to zones.
type Zones struct {
	Given  map[string]string // by flags
	Stored map[string]string // in a context, which may name nodes that have left
	Note   func(string)      // hears of each stored entry that has no effect; needed if there are any
}

// ParseZones reads HOST_OR_NODE=ZONE pairs, several to a word if joined by commas.
func ParseZones(words []string) (Zones, error) {
	zones := map[string]string{}
	for _, word := range words {
		for pair := range strings.SplitSeq(word, ",") {
			name, zone, _ := strings.Cut(pair, "=")
			name, zone = ZoneKey(name), strings.TrimSpace(zone)
			if name == "" || zone == "" || cmp.Or(zones[name], zone) != zone {
				return Zones{}, failure.Usage.Errorf("--zone %.80q does not give one host or node one zone", pair).
					Next("write --zone HOST_OR_NODE=ZONE")
			}
			zones[name] = zone
		}
	}
	return Zones{Given: zones}, nil
}

// ZoneKey is the name of a host or node without the brackets of IPv6.
func ZoneKey(name string) string {
	return strings.Replace(strings.Trim(strings.TrimSpace(name), "[]"), "]:", ":", 1)
}

// Apply sets the nodes' zones. A flag wins over the context, and either over the server's word.
func (z Zones) Apply(snap *topology.Snapshot) error {
	for name, err := range assignZones(snap, z.Stored) {
		if !errors.Is(err, topology.ErrUnknownNode) {
			return fmt.Errorf("the context's zones: %w", err)
		}
		z.Note(fmt.Sprintf("the context has a zone for %s, which is not in the cluster", name))
	}
	for _, err := range assignZones(snap, z.Given) {
		return failure.Usage.Errorf("--zone: %w", err).Next("name a host as the nodes announce it, or a node")
	}
	return nil
}

// assignZones lets a node's own entry win over its host's. It yields the names that it cannot resolve.
func assignZones(snap *topology.Snapshot, zones map[string]string) iter.Seq2[string, error] {
	return func(unresolved func(string, error) bool) {
		var nodeNames []string
		for _, name := range slices.Sorted(maps.Keys(zones)) {
			onHost := snap.Where(func(n *topology.Node) bool { return n.IsOn(name) || n.IsReachedOn(name) })
			for _, n := range onHost {
				n.Zone = zones[name]
			}
			if len(onHost) == 0 {
				nodeNames = append(nodeNames, name)
			}
		}
		for _, name := range nodeNames {
			if n, err := snap.Resolve(name); err == nil {
				n.Zone = zones[name]
			} else if !unresolved(name, err) {
				return
			}
		}
	}
}
