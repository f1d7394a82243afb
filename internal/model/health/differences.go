package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

var sharedSettings = []topology.Setting{
	topology.NodeTimeout, topology.FullCoverage, topology.EvictionPolicy, topology.ReplicaMigration,
}

func (e *examiner) differences() {
	e.compare(VersionMismatch, e.Live(), "versions differ", advice.Say("finish the upgrade; keys cannot move from a newer server to an older one"),
		func(n *topology.Node) (string, bool) { return n.Server.String(), n.Server.Version != "" })
	e.compare(FunctionMismatch, e.LivePrimaries(), "function libraries differ",
		advice.Say("load the same libraries on every primary, with FUNCTION LOAD REPLACE"),
		func(n *topology.Node) (string, bool) { return DescribeLibraries(n.Libraries), n.Libraries != nil })
	for _, name := range sharedSettings {
		e.compare(SettingMismatch, e.Live(), string(name)+" differs", e.adviceToAlign(name),
			func(n *topology.Node) (string, bool) { return n.Settings[name], n.Settings[name] != "" })
	}
}

// compare reports the nodes outside the largest group with one value.
func (e *examiner) compare(code Code, nodes []*topology.Node, subject string, next advice.Advice, valueOf func(*topology.Node) (value string, known bool)) {
	groups := map[string][]*topology.Node{}
	for _, n := range nodes {
		if value, known := valueOf(n); known {
			groups[value] = append(groups[value], n)
		}
	}
	if len(groups) < 2 {
		return
	}
	values := slices.Sorted(maps.Keys(groups))
	slices.SortStableFunc(values, func(a, b string) int { return len(groups[b]) - len(groups[a]) })
	var parts []string
	var odd []*topology.Node
	for i, value := range values {
		parts = append(parts, fmt.Sprintf("%s on %s", value, text.List(groups[value])))
		if i > 0 {
			odd = append(odd, groups[value]...)
		}
	}
	e.report(code, odd, slot.Set{}, subject+": "+strings.Join(parts, "; "), next)
}

// DescribeLibraries names function libraries with enough of their digests to tell versions apart.
func DescribeLibraries(libraries map[string]string) string {
	if len(libraries) == 0 {
		return "none"
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		names = append(names, fmt.Sprintf("%s@%.8s", name, libraries[name]))
	}
	return strings.Join(names, "+")
}

// adviceToAlign offers the value that most nodes have.
func (e *examiner) adviceToAlign(name topology.Setting) advice.Advice {
	counts, usual := map[string]int{}, ""
	for _, n := range e.Live() {
		if value := n.Settings[name]; value != "" {
			if counts[value]++; counts[value] > counts[usual] {
				usual = value
			}
		}
	}
	return advice.Say("set the same value on every node, such as the one that most have").Run("config set", string(name), usual)
}
