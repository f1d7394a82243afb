package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// matchedLines is what scripts written for redis-cli look for.
var matchedLines = regexp.MustCompile(`(?m)^(\[OK\] .*|\[ERR\] (Node \S+ is not empty|No such node|Not all).*|\[WARNING\] (Node|The following) .*` +
	`|\*\*\* (No rebalancing|Please fix).*|>>> (Calling|Performing Cluster|Removing node|Adding node|Sending CLUSTER (RESET|FORGET)|New node).*` +
	`|\S+ \(\w{8}\.\.\.\) -> .*|[MS]: .*|   (slots:|replicates|\d+ additional).*|\$A\d: .*)$`)

// twins is two equal clusters: one for the server's own client, and one for ctl.
type twins struct {
	t            *testing.T
	theirs, ours *testbed.Cluster
}

func newTwins(t *testing.T, shape testbed.Shape) twins {
	t.Helper()
	for i := range len(shape.Slots) * (1 + shape.Replicas) {
		shape.IDs = append(shape.IDs, strings.Repeat(fmt.Sprint(i+1), 40))
	}
	return twins{t, testbed.Form(t, shape), testbed.Form(t, shape)}
}

func (x twins) each(do func(*testbed.Cluster)) {
	do(x.theirs)
	do(x.ours)
}

// runOn runs a line in which $A0 and $I0 are the first server's address and id, and so on. They stand for the same in the output.
func (x twins) runOn(c *testbed.Cluster, program, line, stdin string) outcome {
	var expand, contract []string
	for i, s := range c.Servers {
		addr, id := fmt.Sprint("$A", i), fmt.Sprint("$I", i)
		expand = append(expand, addr, s.Addr(), id, s.ID(), fmt.Sprint("$P", i), fmt.Sprint(s.Port))
		contract = append(contract, s.Addr(), addr, s.ID(), id)
	}
	args := strings.Fields("--cluster " + strings.NewReplacer(expand...).Replace(line))
	ctx, cancel := context.WithTimeout(x.t.Context(), time.Minute) // the real clients can prompt for ever
	defer cancel()
	p := &process{Cmd: exec.CommandContext(ctx, program, args...), t: x.t}
	p.Stdin, p.Stdout, p.Stderr, p.Dir, p.Env = strings.NewReader(stdin), &p.stdout, &p.stderr, x.t.TempDir(), append(os.Environ(), "TERM=dumb")
	o := p.start().wait()
	o.stdout = strings.NewReplacer(contract...).Replace(o.stdout)
	return o
}

// run requires the exit code of both programs, and an empty standard error after a success.
func (x twins) run(code int, line, stdin string) (theirs, ours outcome) {
	x.t.Helper()
	theirs = x.runOn(x.theirs, testbed.DefaultBuild(x.t).CLI(), line, stdin).exits(code)
	ours = x.runOn(x.ours, "ctl", line, stdin).exits(code)
	if code == 0 {
		equal(x.t, "standard error of "+line, ours.stderr, theirs.stderr)
	}
	return theirs, ours
}

// same also requires that ctl prints every matched line of theirs, and that each node ends with the same slots.
func (x twins) same(code int, line, stdin string) outcome {
	x.t.Helper()
	theirs, ours := x.run(code, line, stdin)
	for _, want := range matchedLines.FindAllString(theirs.stdout, -1) {
		if want = strings.TrimSpace(want); !slices.ContainsFunc(strings.Split(ours.stdout, "\n"), func(got string) bool { return strings.TrimSpace(got) == want }) {
			x.t.Errorf("want the line %q from %s", want, ours)
		}
	}
	x.sameSlots(line)
	return ours
}

func (x twins) sameSlots(after string) {
	x.t.Helper()
	for i, s := range x.ours.Servers {
		equal(x.t, fmt.Sprintf("the slots of node %d after %s", i, after), s.Slots().String(), x.theirs.Servers[i].Slots().String())
	}
}

func TestDifferential(t *testing.T) {
	t.Parallel()
	uneven := []slot.Set{slot.Span(0, 5299), slot.Span(5300, 10899), slot.Span(10900, 16383)}

	parallel(t, "moves", func(t *testing.T) {
		x := newTwins(t, testbed.Shape{Slots: uneven})
		var data []testbed.Strings
		x.each(func(c *testbed.Cluster) { data = c.Fill(slot.Of(0, 1, 5300, 5301, 10900), 3) })
		for _, line := range []string{
			"reshard $A0 --cluster-from $I1 --cluster-to $I2 --cluster-slots 1 --cluster-yes",
			"rebalance $A0", // two sources, and one slot left over
			"rebalance $A1",
			"reshard $A2 --cluster-from all --cluster-to $I2 --cluster-slots 30 --cluster-yes",
			"rebalance $A1 --cluster-threshold 0.1", // two receivers
			"rebalance $A2 --cluster-weight $I0=1.01 $I1=0.98 --cluster-threshold 0.5",
		} {
			x.same(0, line, "")
			x.each((*testbed.Cluster).Settle)
		}
		x.run(1, "rebalance $A0 --cluster-weight ffff=2", "")

		x.each(func(c *testbed.Cluster) { c.Servers[0].Do("CLUSTER", "SETSLOT", 3000, "MIGRATING", c.Servers[1].ID()) })
		x.same(1, "check $A1", "")
		x.run(0, "fix $A0", "")
		x.sameSlots("fix")
		x.same(0, "check $A1", "")
		x.ours.RequireIntact(data...)
	})

	parallel(t, "members", func(t *testing.T) {
		build := testbed.DefaultBuild(t)
		x := newTwins(t, testbed.Shape{Slots: []slot.Set{slot.Span(0, 8191), slot.Span(8192, 16383)}, Replicas: 1})
		x.same(0, "check $A3", "")
		x.same(0, "info $A1 --csv", "")
		x.same(0, "rebalance $A0 --cluster-weight $I2=5", "").exits(0, "Ignored the weight")
		x.same(0, "call $A0 FLUSHALL", "").exits(0, "READONLY")
		x.same(0, "set-timeout $A0 20000", "")
		x.same(1, "del-node $A1 $I0", "")
		x.same(1, "del-node $A1 "+strings.Repeat("f", 40), "")
		x.same(1, "add-node $A2 $A0", "")

		x.each(func(c *testbed.Cluster) { c.Add(testbed.Config{}) })
		if build.AtLeast(7, 0) {
			_, ours := x.run(0, "call $A0 ECHO tag -X tag", "piped")
			ours.exits(0, "$A0: piped")
			const library = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
			x.each(func(c *testbed.Cluster) {
				for _, s := range c.Primaries() {
					s.Do("FUNCTION", "LOAD", library)
				}
			})
			x.same(1, "add-node $A4 $A0", "").exits(1, "already contains functions")
			x.each(func(c *testbed.Cluster) { c.Servers[4].Do("FUNCTION", "FLUSH") })
		}
		x.same(0, "add-node $A4 $A1", "")
		x.each((*testbed.Cluster).Settle)
		x.same(0, "rebalance $A0 --cluster-weight $I4=1", "")
		x.each(func(c *testbed.Cluster) { c.Servers[0].Do("CONFIG", "SET", "min-replicas-to-write", 3) })
		_, ours := x.run(0, "check $A0", "")
		ours.exits(0, "[WARNING]")
		x.each(func(c *testbed.Cluster) { c.Servers[0].Do("CONFIG", "SET", "min-replicas-to-write", 0) })
		x.same(0, "del-node $A1 $I4", "")
	})

	parallel(t, "new nodes", func(t *testing.T) {
		x := twins{t, testbed.StartAll(t, testbed.Config{}, 3), testbed.StartAll(t, testbed.Config{}, 3)}
		x.same(0, "create $A0 $A1 $A2", "yes\n")
		x.each((*testbed.Cluster).Settle)
		_, ours := x.run(1, "create $A0 $A1 $A2", "yes\n")
		ours.exits(1, "is not empty")

		// The real clients take a round trip for each slot, so only ctl covers a whole node.
		lone := testbed.StartAll(t, testbed.Config{}, 1)
		o := x.runOn(lone, "ctl", "fix localhost:$P0 -4 --name script --mptcp", "yes\n").exits(0, "(using node localhost:", "[OK] All 16384 slots covered.")
		equal(t, "standard error", o.stderr, "")
		lone.RequireWhole()
	})
}
