package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/config"
)

// Settings prints the report of ctl config get.
func (u *UI) Settings(r config.Report) {
	u.setReport(settingsJSONOf(r))
	u.settingsTable("VALUE", r.Rows, r.Nodes)
}

// Drift prints the report of ctl config diff.
func (u *UI) Drift(r config.Report) {
	u.Settings(r)
	if r.Verdict() == nil {
		u.Say("No drift among %s.", text.Count(len(r.Nodes), "node"))
	}
}

// settingsTable fits 80 columns by continuing long values on further lines.
func (u *UI) settingsTable(valueHeader string, rows []config.Row, all []*topology.Node) {
	if len(rows) == 0 {
		return
	}
	const width, gaps, narrowest = 80, 4, 10
	nameWidth, nodesWidth := len("SETTING"), len("NODES")
	for _, row := range rows {
		nameWidth = max(nameWidth, len(row.Name))
		for i := range row.Groups {
			for _, label := range groupLabel(row, i, all) {
				nodesWidth = max(nodesWidth, len(label))
			}
		}
	}
	t := table{{"SETTING", valueHeader, "NODES"}}
	for _, row := range rows {
		name := string(row.Name)
		for i, group := range row.Groups {
			values, labels := foldValue(group.Value, max(width-gaps-nameWidth-nodesWidth, narrowest)), groupLabel(row, i, all)
			for line := range max(len(values), len(labels)) {
				t.add(name, lineOf(values, line), lineOf(labels, line))
				name = ""
			}
		}
	}
	u.table(t)
}

func lineOf(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

func visibleValue(value string) string { return cmp.Or(value, `""`) }

func foldValue(value string, width int) (lines []string) {
	for line := range strings.SplitSeq(wordwrap.WrapString(text.Escape(visibleValue(value)), uint(width)), "\n") {
		for part := range slices.Chunk([]rune(line), width) {
			lines = append(lines, string(part))
		}
	}
	return lines
}

// groupLabel names a group's nodes, one to a line, unless a few words say exactly which they are.
func groupLabel(row config.Row, i int, all []*topology.Node) (lines []string) {
	const mostNamed = 3
	nodes, listed := row.Groups[i].Nodes, 0
	for _, group := range row.Groups {
		listed += len(group.Nodes)
	}
	are := func(role func(*topology.Node) bool) bool {
		return !slices.ContainsFunc(all, func(n *topology.Node) bool { return role(n) != slices.Contains(nodes, n) })
	}
	switch count := text.Number(len(nodes)); {
	case len(nodes) == 1:
	case len(nodes) == len(all):
		return []string{"all " + count + " nodes"}
	case are((*topology.Node).IsPrimary):
		return []string{count + " primaries"}
	case are((*topology.Node).IsReplica):
		return []string{count + " replicas"}
	case len(nodes) > mostNamed && i == len(row.Groups)-1 && listed == len(all):
		return []string{"the other " + count + " nodes"}
	}
	for _, n := range nodes {
		lines = append(lines, n.String())
	}
	return lines
}

func (u *UI) updatePlan(a *config.Update) {
	u.settingsTable("OLD VALUE", []config.Row{a.Before()}, a.Nodes)
	u.Say("Set %s to %s on %s, and save it in their configuration files.", a.Name, visibleValue(a.Value()), text.Count(len(a.Nodes), "node"))
}

func (u *UI) updateResult(a *config.Update, finished bool) {
	unsaved := a.In(config.NoFile)
	if len(unsaved) > 0 {
		u.aside("not saved on " + text.List(unsaved) + ": a node with no configuration file loses the value when it restarts, so add it to the command that starts the node")
	}
	if !finished {
		return
	}
	is, value := "is now", "as above"
	if !a.Changed {
		is = "was already"
	}
	if after := a.After(); len(after.Groups) == 1 {
		value = visibleValue(after.Groups[0].Value)
	} else {
		u.settingsTable("NEW VALUE", []config.Row{after}, a.Nodes)
	}
	u.Done("%s %s %s on %s, and is saved on %d of them.", a.Name, is, value, text.Count(len(a.Nodes), "node"), len(a.In(config.Saved)))
}

// noteUnsaved follows a CONFIG SET that was sent with ctl call.
func (u *UI) noteUnsaved(words []string) {
	if len(words) > 1 && strings.EqualFold(words[0]+" "+words[1], "config set") && !u.IsRedisCLI() && !u.quiet.Load() {
		u.aside("CONFIG SET is lost when a node restarts; ctl config set also saves the value")
	}
}

type settingsJSON struct {
	Settings []settingJSON   `json:"settings"`
	Complete bool            `json:"complete"`
	Unread   []config.Unread `json:"unread"`
}

type settingJSON struct {
	Name   topology.Setting   `json:"name"`
	Secret bool               `json:"secret"`
	Values []settingValueJSON `json:"values"`
}

type settingValueJSON struct {
	Value string            `json:"value"`
	Nodes []settingNodeJSON `json:"nodes"`
}

type settingNodeJSON struct {
	ID   topology.NodeID `json:"id"`
	Addr topology.Addr   `json:"addr"`
}

func settingsJSONOf(r config.Report) settingsJSON {
	doc := settingsJSON{Settings: []settingJSON{}, Complete: len(r.Unread) == 0, Unread: append([]config.Unread{}, r.Unread...)}
	for _, row := range r.Rows {
		setting := settingJSON{Name: row.Name, Secret: config.IsSecret(row.Name)}
		for _, group := range row.Groups {
			value := settingValueJSON{Value: group.Value}
			for _, n := range group.Nodes {
				value.Nodes = append(value.Nodes, settingNodeJSON{n.ID, n.Addr})
			}
			setting.Values = append(setting.Values, value)
		}
		doc.Settings = append(doc.Settings, setting)
	}
	return doc
}

type updateJSON struct {
	Name  topology.Setting `json:"name"`
	Value string           `json:"value"`
	Saved bool             `json:"saved"`
	Nodes []updateNodeJSON `json:"nodes"`
}

type updateNodeJSON struct {
	ID    topology.NodeID `json:"id"`
	Addr  topology.Addr   `json:"addr"`
	Old   string          `json:"old"`
	New   *string         `json:"new,omitempty"`
	State config.State    `json:"state"`
	Error string          `json:"error,omitempty"`
}

func updateJSONOf(a *config.Update) *updateJSON {
	doc := &updateJSON{Name: a.Name, Value: a.Value(), Saved: len(a.In(config.Saved)) == len(a.Nodes)}
	for _, o := range a.Outcomes {
		doc.Nodes = append(doc.Nodes, updateNodeJSON{o.Node.ID, o.Node.Addr, o.Old(), o.New(), o.State, o.Error})
	}
	return doc
}
