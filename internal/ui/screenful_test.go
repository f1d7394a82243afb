package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/top"
)

const hotNode, deadNode = 88, 93

// hundredNodes has shards of the given size, with one hot primary and one dead node.
func hundredNodes(host, zone string, shardSize int) *topology.Snapshot {
	var nodes []*topology.Node
	id := func(i int) topology.NodeID { return topology.NodeID(fmt.Sprintf("%040x", i)) }
	for i := range 100 {
		n := &topology.Node{Member: topology.Member{ID: id(i), Addr: topology.Addr{Host: fmt.Sprintf(host, 100+i), Port: 6379}, Zone: zone}}
		if n.Flags = []topology.Flag{topology.FlagPrimary}; i%shardSize == 0 {
			n.Slots = slot.Span(slot.Slot(i*slot.Count/100), slot.Slot((i+shardSize)*slot.Count/100-1))
		} else {
			n.Flags, n.Primary = []topology.Flag{topology.FlagReplica}, id(i-i%shardSize)
		}
		n.Vitals = topology.Vitals{
			Server: topology.Server{Flavor: topology.Redis, Version: "7.4.11"}, Keys: topology.Keyspace{0: 123_456_789},
			Memory:  topology.Memory{Used: 12 << 30, Max: 64 << 30, Evicted: 1_234_567},
			Traffic: topology.Traffic{Requests: 1200, Clients: 2500}, Replication: topology.Replication{LinkUp: true},
		}
		nodes = append(nodes, n)
	}
	nodes[hotNode].Traffic.Requests = 44_000
	nodes[deadNode].Facts, nodes[deadNode].Fault = topology.Facts{}, &topology.Fault{Detail: "is unreachable (connection refused)"}
	return topology.NewSnapshot(nodes)
}

// everyFinding has each code on each node.
func everyFinding(snap *topology.Snapshot) (findings health.Findings) {
	for _, code := range slices.Concat(health.Errors, health.Warnings) {
		for _, n := range snap.Nodes {
			findings = append(findings, health.New(code, []topology.NodeID{n.ID}, slot.Set{},
				n.String()+strings.Repeat(" has a long story", 20), advice.Say("start it again").Run("fix")))
		}
	}
	return findings
}

// printed is what show prints to a terminal of that size, or with 0 to a pipe.
func printed(t *testing.T, width, height int, show func(*UI)) string {
	t.Helper()
	var out strings.Builder
	u := New(Streams{In: strings.NewReader(""), Out: &out, Err: &out}, func(string) string { return "" })
	u.out.width, u.out.height = width, height
	show(u)
	if err := u.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func requireFit(t *testing.T, screen string, width, height int, phrases ...string) {
	t.Helper()
	if lines := strings.Count(screen, "\n"); widthOf(screen) > width || lines > height {
		t.Fatalf("%d columns and %d lines, want at most %d and %d:\n%s", widthOf(screen), lines, width, height, screen)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), phrase) {
			t.Fatalf("want %q in:\n%s", phrase, screen)
		}
	}
	t.Log("\n" + screen)
}

func TestHundredNodesFitTheScreen(t *testing.T) {
	for name, snap := range map[string]*topology.Snapshot{
		"usual": hundredNodes("10.0.12.%d", "us-east-1a", 2),
		"long":  hundredNodes("2001:db8:aaaa:bbbb:cccc:dddd:eeee:%d", "a-zone-with-a-very-long-name-東京", 4),
	} {
		t.Run(name, func(t *testing.T) {
			report := check.Report{Snapshot: snap, Status: health.Error, Findings: everyFinding(snap)}
			requireFit(t, printed(t, 80, 24, func(u *UI) { u.Check(report, false) }), 80, 22, "error [node-down] (1 of 100)", "--all", "FAILED:")
			if all := printed(t, 80, 24, func(u *UI) { u.Check(report, true) }); strings.Count(all, "] "+snap.Nodes[0].String()[:4]) != len(report.Findings) {
				t.Error("--all leaves findings out")
			}
			requireFit(t, printed(t, 80, 24, func(u *UI) { u.Info(snap, false) }), 80, len(snap.Primaries())+5, "100 nodes")
			requireFit(t, printed(t, 80, 24, func(u *UI) { u.Info(snap, true) }), 80, 110, "12G/64G 44,000 2,500 1.23M -", "? ? ? ? ?", "connection refused")

			sample := top.Sample{Snapshot: snap, Nodes: figures.Of(snap, nil), Findings: report.Findings}
			for _, n := range snap.Primaries() {
				sample.Moves = append(sample.Moves, top.Move{From: n.ID, To: snap.Nodes[0].ID, Moving: n.Slots})
			}
			frame := func(width, height int) string {
				return printed(t, width, height, func(u *UI) { u.write(&u.out, strings.Join(u.frame(u.out, sample, ""), "\n")+"\n") })
			}
			requireFit(t, frame(80, 24), 80, 24, "12G/64G 44,000", "? ? ? ? ?", "node-down", "move ", "ctl info --wide lists them all")
			for _, size := range [][2]int{{1, 1}, {20, 5}, {40, 12}, {200, 60}} {
				requireFit(t, frame(size[0], size[1]), size[0], size[1])
			}
		})
	}
}

func TestUsualNodesKeepEveryColumnAt80(t *testing.T) {
	screen := printed(t, 80, 24, func(u *UI) { u.Info(hundredNodes("10.0.12.%d", "us-east-1a", 2), true) })
	requireFit(t, screen, 80, 110, "* 10.0.12.188:6379 primary us-east-1a 7.4.11 12G/64G 44,000", "! 10.0.12.193:6379 replica")
}

func TestVerdictMatchesTheExitCode(t *testing.T) {
	snap := hundredNodes("10.0.12.%d", "", 2)
	for _, strict := range []bool{false, true} {
		report := check.Report{Snapshot: snap, Status: health.Warning, Findings: everyFinding(snap).With(health.NoReplica), Strict: strict}
		screen := printed(t, 0, 0, func(u *UI) { u.Check(report, false) })
		if strings.Contains(screen, "OK:") != report.Passes() || strings.Contains(screen, "FAILED:") == report.Passes() {
			t.Errorf("passes: %t, but it says:\n%s", report.Passes(), screen)
		}
	}
}

func TestMetricsKeepForeignTextAsText(t *testing.T) {
	const zone = "a\"} 1\nctl_up{x=\"\\\xff\x1b"
	snap := hundredNodes("10.0.12.%d", zone, 2)
	snap.Nodes[deadNode].Addr = snap.Nodes[0].Addr
	report := &check.Report{Snapshot: snap, Status: health.Error, Findings: everyFinding(snap)}
	file := printed(t, 0, 0, func(u *UI) { u.Metrics(zone, report, time.Now()) })
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	for name, family := range families {
		seen := map[string]bool{}
		for _, m := range family.GetMetric() {
			labels := fmt.Sprint(m.GetLabel())
			if seen[labels] || !strings.HasPrefix(name, "ctl_") {
				t.Errorf("%s %s is repeated or misnamed", name, labels)
			}
			seen[labels] = true
		}
	}
	if up := families["ctl_up"].GetMetric(); len(up) != 1 || up[0].GetLabel()[0].GetValue() != `a"} 1\nctl_up{x="\\xff\x1b` {
		t.Errorf("ctl_up is %v", up)
	}
	if up, known := len(families["ctl_node_up"].GetMetric()), len(families["ctl_node_clients"].GetMetric()); up != 100 || known != 99 {
		t.Errorf("%d nodes, of which %d have figures; want all but the dead one", up, known)
	}
}
