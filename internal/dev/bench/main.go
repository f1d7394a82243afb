// Command bench times ctl beside its peers on identical clusters, and prints a Markdown table.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"regexp"

	"github.com/ctl/ctl/internal/dev/testbed"
)

var (
	ctlBinary = flag.String("ctl", "bin/ctl", "the ctl binary")
	redis74   = flag.String("redis-7.4", "", "the path of Redis 7.4's server")
	redis88   = flag.String("redis-8.8", "", "the path of Redis 8.8's server")
	valkey91  = flag.String("valkey-9.1", "", "the path of Valkey 9.1's server")
	only      = flag.String("cases", "", "run the cases whose names match this `pattern`")
	tools     = flag.String("tools", "", "run the tools whose names match this `pattern`")
	runs      = flag.Int("runs", 3, "run each tool this often, and report medians")
	scale     = flag.Float64("scale", 1, "multiply the numbers of keys, and of big keys' members, by this")
	rate      = flag.Int("rate", 2000, "the client's requests per second")
	verifyAll = flag.Bool("verify-all", false, "read back every key after each run, instead of a sample")
)

func main() {
	flag.Parse()
	run := runCases
	if flag.Arg(0) == bareVerb {
		run = func() error { return moveBare(flag.Args()[1:]) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// runCases goes on after a failure, so that one does not cost the rest of a long run.
func runCases() error {
	wantedCase, caseErr := regexp.Compile(*only)
	wantedTool, toolErr := regexp.Compile(*tools)
	if err := errors.Join(caseErr, toolErr); err != nil {
		return err
	}
	if *runs < 1 || *rate < 1 || *scale <= 0 {
		return errors.New("-runs, -rate and -scale must be above 0")
	}
	var all []benchCase
	if err := testbed.Within(func(t *testbed.Scope) { all = cases(t) }); err != nil {
		return err
	}
	printHeader()
	var failures []error
	for _, c := range all {
		if c = c.keeping(wantedTool); !wantedCase.MatchString(c.name) || len(c.contests) == 0 {
			continue
		}
		var failed []error
		err := testbed.Within(func(t *testbed.Scope) {
			b := prepare(t, c)
			for _, contest := range c.contests {
				all := takeTurns(b, contest.tools)
				printRows(c.name+contest.suffix, all)
				for _, s := range all {
					failed = append(failed, s.err)
				}
			}
		})
		if err = errors.Join(append(failed, err)...); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(failures...)
}

// series is one tool's runs, up to the first that failed.
type series struct {
	tool    string
	results []result
	err     error
}

// takeTurns runs the tools in rotation, so that a slow spell of the machine falls on all of them.
func takeTurns(b *bed, tools []tool) []series {
	all := make([]series, len(tools))
	for range *runs {
		for i, tool := range tools {
			s := &all[i]
			if s.tool = tool.name; s.err != nil {
				continue
			}
			if err := testbed.Within(func(t *testbed.Scope) { s.results = append(s.results, measure(t, b, tool)) }); err != nil {
				s.err = fmt.Errorf("%s: %w", tool.name, err)
			}
		}
	}
	return all
}
