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

	"github.com/ctl/ctl/internal/testbed"
)

var (
	ctlBinary = flag.String("ctl", "bin/ctl", "the ctl binary")
	redis74   = flag.String("redis-7.4", "", "the path of Redis 7.4's server")
	redis88   = flag.String("redis-8.8", "", "the path of Redis 8.8's server")
	valkey91  = flag.String("valkey-9.1", "", "the path of Valkey 9.1's server")
	only      = flag.String("cases", "", "run the cases whose names match this `pattern`")
	tools     = flag.String("tools", "", "run the tools whose names match this `pattern`")
	runs      = flag.Int("runs", 3, "repeat each headline measurement that takes under 10 s this often, and report the median")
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
	for _, tool := range c.tools {
		if !regexp.MustCompile(*tools).MatchString(tool.name) {
			continue
		}
		var results []result
		headline := strings.HasSuffix(c.name, ", 1M keys")
		for results == nil || (headline && len(results) < *runs && results[0].took < 10*time.Second) {
			if err := testbed.Within(func(t *testbed.Scope) { results = append(results, measure(t, c, tool)) }); err != nil {
				t.Fatalf("%s, %s: %v", c.name, tool.name, err)
			}
		}
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.took, b.took) })
		r, name, memory := results[len(results)/2], "", "-"
		if own == 0 {
			own, name = r.took, c.name
		}
		if r.peakMemory > 0 {
			memory = fmt.Sprintf("%d MB", r.peakMemory/1e6)
		}
		fmt.Printf("| %s | %s | %.2f s | %.2f | %.2f ms | %.0f ms | %s |\n",
			name, tool.name, r.took.Seconds(), float64(r.took)/float64(own), r.p99.Seconds()*1000, r.slowest.Seconds()*1000, memory)
	}
}
