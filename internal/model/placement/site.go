// Package placement spreads shards over zones and hosts, and says what losing one would cost.
// It does no I/O.
package placement

import (
	"cmp"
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
type Zones map[string]string

// ParseZones reads HOST_OR_NODE=ZONE pairs, several to a word if joined by commas.
func ParseZones(words []string) (Zones, error) {
	zones := Zones{}
	for _, word := range words {
		for pair := range strings.SplitSeq(word, ",") {
			name, zone, _ := strings.Cut(pair, "=")
			name, zone = strings.Trim(strings.TrimSpace(name), "[]"), strings.TrimSpace(zone)
			if name == "" || zone == "" || cmp.Or(zones[name], zone) != zone {
				return nil, failure.Usage.Errorf("--zone %.80q does not give one host or node one zone", pair).
					Next("write --zone HOST_OR_NODE=ZONE")
			}
			zones[strings.Replace(name, "]:", ":", 1)] = zone
		}
	}
	return zones, nil
}

// Apply sets the nodes' zones. A node's own entry wins over its host's, and either over the server's word.
func (z Zones) Apply(snap *topology.Snapshot) error {
	var nodeNames []string
	for _, name := range slices.Sorted(maps.Keys(z)) {
		onHost := snap.Where(func(n *topology.Node) bool { return n.IsOn(name) || n.Dial.Host == name })
		for _, n := range onHost {
			n.Zone = z[name]
		}
		if len(onHost) == 0 {
			nodeNames = append(nodeNames, name)
		}
	}
	for _, name := range nodeNames {
		n, err := snap.Resolve(name)
		if err != nil {
			return failure.Usage.Errorf("--zone: %w", err).Next("name a host as the nodes announce it, or a node")
		}
		n.Zone = z[name]
	}
	return nil
}
