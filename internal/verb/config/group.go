package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// Reading is what one node said of its settings.
type Reading struct {
	Node     *topology.Node
	Settings topology.Settings
}

// Row is one setting across the nodes that have it.
type Row struct {
	Name   topology.Setting
	Groups []Group // the smallest first
}

// Group is nodes that agree. Its value is masked if it is a secret.
type Group struct {
	Value string
	Nodes []*topology.Node
}

// Rows groups the readings by setting and value, with aliases as one.
func Rows(readings []Reading) (rows []Row) {
	names := map[topology.Setting]bool{}
	for _, r := range readings {
		for name := range r.Settings {
			names[canonical(name)] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		rows = append(rows, rowOf(name, readings))
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

func rowOf(name topology.Setting, readings []Reading) (row Row) {
	places := map[string]int{}
	for _, r := range readings {
		own, ok := spellingIn(r.Settings, name)
		if !ok {
			continue
		}
		if row.Name != name {
			row.Name = own
		}
		meaning := normalized(name, r.Settings[own])
		if _, seen := places[meaning]; !seen {
			places[meaning], row.Groups = len(row.Groups), append(row.Groups, Group{Value: Shown(name, r.Settings[own])})
		}
		group := &row.Groups[places[meaning]]
		group.Nodes = append(group.Nodes, r.Node)
	}
	slices.SortStableFunc(row.Groups, func(a, b Group) int { return len(a.Nodes) - len(b.Nodes) })
	return row
}

// Drift is the rows on which nodes should agree, and do not.
func Drift(rows []Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return len(r.Groups) < 2 || isParticular(r.Name) })
}
