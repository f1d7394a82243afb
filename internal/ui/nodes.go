package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

const unknown = "?"

// nodes is the text of info --wide.
func (u *UI) nodes(snap *topology.Snapshot, nodes []figures.Node) {
	lines, leftOut := nodeTable(nodes, u.out.width)
	u.Line("%s", lines[0])
	for i, n := range nodes {
		u.write(&u.out, u.out.paint(colorOfNode(n), lines[i+1])+"\n")
	}
	u.Line("")
	const mostSentences = 3
	for _, sentences := range [][]string{notUp(snap, nodes), standingOut(nodes)} {
		shown, rest := firstFew(sentences, mostSentences)
		for _, sentence := range shown {
			u.paragraph(&u.out, plain, sentence[:2], sentence[2:]+".")
		}
		if len(rest) > 0 {
			u.paragraph(&u.out, plain, rest[0][:2], fmt.Sprintf("and %d more like these.", len(rest)))
		}
	}
	if denied := snap.Where(func(n *topology.Node) bool { return !n.Allowed(topology.CheckVitals) }); len(denied) > 0 {
		u.Say("The figures of %s are unknown (?), as this user may not run INFO there.", text.Count(len(denied), "node"))
	}
	if leftOut != "" {
		u.Say("%s", leftOut)
	}
	u.Say("%s.", sizeOfCluster(snap))
}

// nodeTable is a header and a line for each node, no wider than width unless that is 0. leftOut is
// a sentence on the columns that did not fit.
func nodeTable(nodes []figures.Node, width int) (lines []string, leftOut string) {
	t := table{{"NODE", "ROLE", "ZONE", "VERSION", ">MEMORY", ">REQ/S", ">CLIENTS", ">EVICTED", ">LAG"}}
	for _, n := range nodes {
		t.add(n.Addr.String(), string(n.Role), cmp.Or(n.Zone, "-"), cmp.Or(n.Version, unknown),
			memoryCell(n), cell(n.Requests, shortCount), cell(n.Clients, shortCount), cell(n.Evicted, shortCount), lagCell(n))
	}
	if !slices.ContainsFunc(nodes, func(n figures.Node) bool { return n.Zone != "" }) {
		t.drop("ZONE")
	}
	const markWidth, shortestZone, longestAddr = 2, 10, 21
	gap, room := "  ", max(cmp.Or(width, usualWidth)-markWidth, 1)
	isTooWide := func() bool { return widthOf(t.renderWith(gap)) > room }
	if isTooWide() {
		gap = " "
	}
	var dropped []string
	if width > 0 {
		if isTooWide() {
			shorter := strings.NewReplacer("CLIENTS", "CONNS", "EVICTED", "EVICT", "VERSION", "VER")
			for i, header := range t[0] {
				t[0][i] = shorter.Replace(header)
			}
		}
		t.shortenToFit(room, gap, "ZONE", shortestZone)
		t.shortenToFit(room, gap, "NODE", longestAddr)
		for _, c := range [][2]string{{"VER", "version"}, {"ZONE", "zone"}, {"EVICT", "evictions"}, {"CONNS", "clients"}, {"LAG", "lag"}} {
			if columns := len(t[0]); isTooWide() {
				if t.drop(c[0]); len(t[0]) < columns {
					dropped = append(dropped, c[1])
				}
			}
		}
		t.shortenToFit(room, gap, "NODE", shortestName)
	}
	for i, line := range strings.Split(strings.TrimSuffix(t.renderWith(gap), "\n"), "\n") {
		mark := "  "
		if i > 0 {
			mark = markOf(nodes[i-1])
		}
		lines = append(lines, clip(mark+line, width))
	}
	if len(dropped) > 0 {
		leftOut = fmt.Sprintf("A wider window also shows %s.", text.List(dropped))
	}
	return lines, leftOut
}

// The marks before a node's row, and before the sentence that explains it.
const notUpMark, standsOutMark = "! ", "* "

func markOf(n figures.Node) string {
	switch {
	case n.State != figures.Up:
		return notUpMark
	case len(n.StandsOut) > 0:
		return standsOutMark
	}
	return "  "
}

func colorOfNode(n figures.Node) color {
	return map[string]color{notUpMark: red, standsOutMark: yellow}[markOf(n)]
}

func cell(figure *int64, format func(int64) string) string {
	if figure == nil {
		return unknown
	}
	return format(*figure)
}

func memoryCell(n figures.Node) string {
	switch {
	case n.Memory == nil:
		return unknown
	case *n.Maxmemory == 0:
		return shortBytes(*n.Memory) + "/-"
	}
	return shortBytes(*n.Memory) + "/" + shortBytes(*n.Maxmemory)
}

func lagCell(n figures.Node) string {
	if n.Role == figures.Primary {
		return "-"
	}
	return cell(n.Lag, shortBytes)
}

var shortUnits = strings.NewReplacer(".0 ", "", " ", "", "iB", "")

func shortBytes(n int64) string { return shortUnits.Replace(text.Bytes(n)) }

// shortCount takes at most six columns.
func shortCount(n int64) string {
	if n < 100_000 {
		return text.Number(n)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	return fmt.Sprintf("%.3g%s", min(value, 999), prefix)
}

func notUp(snap *topology.Snapshot, nodes []figures.Node) (sentences []string) {
	for _, f := range nodes {
		if n := snap.Node(f.ID); !n.Live() {
			sentences = append(sentences, fmt.Sprintf("%s%s %s", notUpMark, n, n.Fault.Detail))
		} else if f.State == figures.Syncing {
			sentences = append(sentences, fmt.Sprintf("%s%s is not in sync with its primary %s", notUpMark, n, snap.Name(n.Primary)))
		}
	}
	return sentences
}

// standingOut has a sentence for each node that stands out, the most telling first.
func standingOut(nodes []figures.Node) (sentences []string) {
	var allRequests int64
	for _, n := range nodes {
		allRequests += requestsOf(n)
	}
	for _, n := range slices.SortedStableFunc(slices.Values(nodes), byInterest) {
		var parts []string
		for _, reason := range n.StandsOut {
			parts = append(parts, describeReason(n, reason, allRequests))
		}
		if len(parts) > 0 {
			sentences = append(sentences, fmt.Sprintf("%s%s %s", standsOutMark, n.Addr, text.List(parts)))
		}
	}
	return sentences
}

func describeReason(n figures.Node, reason figures.Reason, allRequests int64) string {
	switch reason {
	case figures.ManyRequests:
		return fmt.Sprintf("serves %s a second (%d%% of all)", text.Count(*n.Requests, "request"), 100**n.Requests/allRequests)
	case figures.Evictions:
		return fmt.Sprintf("evicts %s a second", text.Count(*n.Evicting, "key"))
	case figures.NearlyFull:
		return fmt.Sprintf("uses %d%% of its maxmemory", 100**n.Memory / *n.Maxmemory)
	case figures.FarBehind:
		return fmt.Sprintf("is %s behind its primary", text.Bytes(*n.Lag))
	default:
		return "has " + text.Count(*n.Clients, "client")
	}
}

func requestsOf(n figures.Node) int64 { return *cmp.Or(n.Requests, new(int64)) }

// byInterest puts first the nodes that have too many requests, then those that are not up, then the
// others that stand out, and within each group the busiest.
func byInterest(a, b figures.Node) int {
	rank := func(n figures.Node) int {
		switch {
		case slices.Contains(n.StandsOut, figures.ManyRequests):
			return 0
		case n.State != figures.Up:
			return 1
		case len(n.StandsOut) > 0:
			return 2
		}
		return 3
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(requestsOf(b), requestsOf(a)))
}
