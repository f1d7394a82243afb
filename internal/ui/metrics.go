package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// metrics is Prometheus's text format in the making.
type metrics struct {
	ui      *UI
	cluster label // on every series, so that the files of several clusters can share a collector
	text    strings.Builder
}

type label struct{ name, value string }

// series is left out if its value is nil, since an unknown figure is not 0.
type series struct {
	value  *int64
	labels []label
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (m *metrics) add(name, help string, all ...series) {
	if all = slices.DeleteFunc(all, func(s series) bool { return s.value == nil }); len(all) == 0 {
		return
	}
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(&m.text, "# HELP ctl_%s %s\n# TYPE ctl_%[1]s %[3]s\n", name, help, kind)
	for _, s := range all {
		var pairs []string
		for _, l := range append([]label{m.cluster}, s.labels...) {
			pairs = append(pairs, l.name+`="`+labelEscapes.Replace(text.Escape(m.ui.Scrub(l.value)))+`"`)
		}
		fmt.Fprintf(&m.text, "ctl_%s{%s} %d\n", name, strings.Join(pairs, ","), *s.value)
	}
}

func number[N int | int64](n N, labels ...label) series { return series{new(int64(n)), labels} }

func oneIf(holds bool) *int64 {
	if holds {
		return new(int64(1))
	}
	return new(int64)
}

// Metrics prints the report of ctl check for Prometheus. r is nil if the check could not be made.
func (u *UI) Metrics(cluster string, r *check.Report, now time.Time) {
	m := &metrics{ui: u, cluster: label{"cluster", cluster}}
	m.add("up", "1 if ctl could read the cluster.", series{value: oneIf(r != nil)})
	m.add("check_passed", "1 if the check passed.", series{value: oneIf(r != nil && r.Passes())})
	m.add("check_timestamp_seconds", "When the check ended.", number(now.Unix()))
	if r != nil {
		m.addFindings(*r)
		nodes := figures.Of(r.Snapshot, nil)
		m.addShards(r.Snapshot, nodes)
		m.addNodes(r.Snapshot, nodes)
	}
	u.Idle()
	u.stdout.send(essential, m.text.String()) // only the labels are scrubbed, so that no password can spoil the syntax
}

func (m *metrics) addFindings(r check.Report) {
	var counts []series
	for _, code := range slices.Concat(health.Errors, health.Warnings) {
		counts = append(counts, number(len(r.Findings.With(code)), label{"code", string(code)}, label{"severity", string(code.Severity())}))
	}
	m.add("findings", "Findings of each code.", counts...)
	m.add("checks_skipped", "Checks that the user was not allowed to make.", number(len(r.Skipped)))
	m.add("slots_covered", "Slots that a primary claims, of 16384.", number(slot.Count-r.Snapshot.Uncovered().Len()))
	m.add("slots_open", "Slots that are marked as migrating or importing.", number(r.Snapshot.Open().Len()))
}

// addEach adds a metric that has a series for each of the nodes.
func (m *metrics) addEach(nodes []figures.Node, name, help string, value func(figures.Node) *int64) {
	var all []series
	for _, n := range nodes {
		all = append(all, series{value(n), labelsOf(n)})
	}
	m.add(name, help, all...)
}

// labelsOf has the id because two members can have one address.
func labelsOf(n figures.Node) []label {
	return []label{{"id", string(n.ID)}, {"addr", n.Addr.String()}}
}

func (m *metrics) addShards(snap *topology.Snapshot, nodes []figures.Node) {
	primaries := slices.DeleteFunc(slices.Clone(nodes), func(n figures.Node) bool { return !snap.Node(n.ID).IsPrimary() })
	m.addEach(primaries, "shard_slots", "Slots of the shard.", func(n figures.Node) *int64 { return new(int64(n.SlotCount)) })
	m.addEach(primaries, "shard_keys", "Keys on the shard's primary.", func(n figures.Node) *int64 { return n.Keys })
	m.addEach(primaries, "shard_replicas", "Replicas of the shard, dead ones included.", func(n figures.Node) *int64 {
		return new(int64(len(snap.AllReplicasOf(n.ID))))
	})
	m.addEach(primaries, "shard_replicas_in_sync", "Replicas that answer and follow the shard's primary.", func(n figures.Node) *int64 {
		var inSync int64
		for _, r := range snap.AllReplicasOf(n.ID) {
			if !r.Allowed(topology.CheckVitals) {
				return nil
			}
			inSync += *oneIf(r.InSync())
		}
		return &inSync
	})
}

func (m *metrics) addNodes(snap *topology.Snapshot, nodes []figures.Node) {
	var descriptions []series
	for _, n := range nodes {
		descriptions = append(descriptions, number(1, append(labelsOf(n), label{"role", string(n.Role)}, label{"primary", string(n.Primary)},
			label{"zone", n.Zone}, label{"server", string(n.Server)}, label{"version", n.Version})...))
	}
	m.add("node_info", "Always 1; the labels describe the node.", descriptions...)
	m.addEach(nodes, "node_up", "1 if the node answered.", func(n figures.Node) *int64 { return oneIf(snap.Node(n.ID).Live()) })
	m.addEach(nodes, "node_memory_used_bytes", "Memory that counts against maxmemory.", func(n figures.Node) *int64 { return n.Memory })
	m.addEach(nodes, "node_memory_max_bytes", "The node's maxmemory, or 0 for no limit.", func(n figures.Node) *int64 { return n.Maxmemory })
	m.addEach(nodes, "node_requests_per_second", "Commands a second, just before the check.", func(n figures.Node) *int64 { return n.Requests })
	m.addEach(nodes, "node_clients", "Connected clients.", func(n figures.Node) *int64 { return n.Clients })
	m.addEach(nodes, "node_evicted_keys_total", "Keys evicted since the server started.", func(n figures.Node) *int64 { return n.Evicted })
	m.addEach(nodes, "node_replica_lag_bytes", "Writes of its primary that the replica lacks.", func(n figures.Node) *int64 { return n.Lag })
}
