// Command bench times ctl beside its peers on identical clusters, and prints a Markdown table.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

var (
	ctlBinary = flag.String("ctl", "bin/ctl", "the ctl binary")
	redis74   = flag.String("redis-7.4", "", "the path of Redis 7.4's server")
	redis88   = flag.String("redis-8.8", "", "the path of Redis 8.8's server")
	valkey91  = flag.String("valkey-9.1", "", "the path of Valkey 9.1's server")
	only      = flag.String("cases", "", "run the cases whose names match this `pattern`")
	tools     = flag.String("tools", "", "run the tools whose names match this `pattern`")
	runs      = flag.Int("runs", 5, "repeat each headline case this often, and report the median")
)

func main() {
	flag.Parse()
	err := testbed.Within(func(t *testbed.Scope) {
		fmt.Println("| Case | Tool | Time | Times ctl's | Client p99 | Client max | Peak memory |")
		fmt.Println("|---|---|--:|--:|--:|--:|--:|")
		for _, c := range cases(t) {
			if regexp.MustCompile(*only).MatchString(c.name) {
				report(t, c)
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}

// report relies on ctl being each case's first tool.
func report(t testbed.T, c benchCase) {
	var own time.Duration
	c.tools = slices.DeleteFunc(slices.Clone(c.tools), func(x tool) bool { return !regexp.MustCompile(*tools).MatchString(x.name) })
	for i, results := range takeTurns(t, c) {
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.took, b.took) })
		r, name, spread, memory := results[len(results)/2], "", "", "-"
		if i == 0 {
			own, name = r.took, c.name
		}
		if len(results) > 1 {
			spread = fmt.Sprintf(" (%.2f-%.2f)", results[0].took.Seconds(), results[len(results)-1].took.Seconds())
		}
		if r.peakMemory > 0 {
			memory = fmt.Sprintf("%d MB", r.peakMemory/1e6)
		}
		fmt.Printf("| %s | %s | %.2f s%s | %.2f | %.2f ms | %.0f ms | %s |\n",
			name, c.tools[i].name, r.took.Seconds(), spread, float64(r.took)/float64(own), r.p99.Seconds()*1000, r.slowest.Seconds()*1000, memory)
	}
}

// takeTurns runs the tools in rotation, so that a slow spell of the machine falls on all of them.
func takeTurns(t testbed.T, c benchCase) [][]result {
	rounds := 1
	if strings.HasSuffix(c.name, ", 1M keys") {
		rounds = max(*runs, 1)
	}
	results := make([][]result, len(c.tools))
	for range rounds {
		for i, tool := range c.tools {
			if err := testbed.Within(func(t *testbed.Scope) { results[i] = append(results[i], measure(t, c, tool)) }); err != nil {
				t.Fatalf("%s, %s: %v", c.name, tool.name, err)
			}
		}
	}
	return results
}
