package health_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// live makes three primaries with a replica each, whose views all agree.
func live(t *testing.T, edit func(observer int, listing string) string) *topology.Snapshot {
	t.Helper()
	var nodes []*topology.Node
	for observer := range 6 {
		var listing strings.Builder
		for i := range 6 {
			flags, primary, slots := "slave", string(property.ID(i%3)), ""
			if i < 3 {
				flags, primary, slots = "master", "-", []string{"0-99", "100-199", "200-16383"}[i]
			}
			if i == observer {
				flags = "myself," + flags
			}
			fmt.Fprintf(&listing, "%s h%d:1@2 %s %s 0 0 %d connected %s\n", property.ID(i), i, flags, primary, i+1, slots)
		}
		view, err := topology.ParseView(edit(observer, listing.String()))
		if err != nil {
			t.Fatal(err)
		}
		n := &topology.Node{Member: *view.Me(), View: view}
		n.StateOK, n.Replication.LinkUp, n.Server = true, true, topology.Server{Flavor: topology.Redis, Version: "7.4.0"}
		nodes = append(nodes, n)
	}
	return topology.NewSnapshot(nodes)
}

func TestExamine(t *testing.T) {
	inViewOf := func(who int, pairs ...string) func(int, string) string {
		return func(observer int, listing string) string {
			if observer != who {
				return listing
			}
			return strings.NewReplacer(pairs...).Replace(listing)
		}
	}
	for _, test := range []struct {
		want, message string
		edit          func(int, string) string
		change        func(nodes []*topology.Node)
	}{
		{want: ""},
		{want: "views-disagree", message: "h2:1 lists h1:1 (epoch 2) as the owner", edit: inViewOf(2, " 0-99", " 0-98", " 100-199", " 99-199")},
		{want: "views-disagree", message: "h5:1 knows no owner", edit: inViewOf(5, " 0-99", " 0-98")},
		{want: "double-owner", message: "both claim slot 99", edit: inViewOf(1, " 0-99", " 0-98", " 100-199", " 99-199")},
		{want: "uncovered-slot", message: "slot 99", edit: inViewOf(0, " 0-99", " 0-98")},
		{want: "peer-unseen", message: "is not seen as connected by h0:1", edit: inViewOf(0, "h1:1@2 master - 0", "h1:1@2 master,fail? - 5")},
		{want: "equal-epochs", edit: inViewOf(0, " 1 connected", " 2 connected")},
		{want: "replica-open-slot", edit: inViewOf(3, " 4 connected", " 4 connected [7->-"+string(property.ID(1))+"]")},
		{want: "version-mismatch", message: "redis 8.8.0 on h4:1", change: func(n []*topology.Node) { n[4].Server.Version = "8.8.0" }},
		{want: "node-down no-replica", change: func(n []*topology.Node) { n[3].Fault = &topology.Fault{} }},
		{want: "wrong-node", change: func(n []*topology.Node) { n[0].Fault = &topology.Fault{Kind: topology.Replaced} }},
		{want: "stranded-keys", message: "3 keys", change: func(n []*topology.Node) { n[0].Hidden = 3 }},
	} {
		if test.edit == nil {
			test.edit = inViewOf(-1)
		}
		snap := live(t, test.edit)
		if test.change != nil {
			test.change(snap.Nodes)
		}
		var codes, messages []string
		for _, f := range health.Examine(snap) {
			codes, messages = append(codes, string(f.Code)), append(messages, f.Message)
		}
		if strings.Join(codes, " ") != test.want || !strings.Contains(strings.Join(messages, "\n"), test.message) {
			t.Errorf("got %v %q, want %q with %q", codes, messages, test.want, test.message)
		}
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range slices.Concat(health.Errors, health.Warnings) {
		if row := fmt.Sprintf("| `%s` | %s |", code, health.New(code, nil, slot.Set{}, "", advice.Advice{}).Severity); !strings.Contains(string(page), row) {
			t.Errorf("docs/findings.md lacks %s", row)
		}
	}
}
