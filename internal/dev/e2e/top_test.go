package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/term"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/verb/top"
)

// sample is a line of top --json, or the document of info --wide.
type sample struct {
	Error    string
	Nodes    []figures.Node
	Moves    []top.Move
	Findings health.Findings
}

func (s sample) node(server *testbed.Server) figures.Node {
	for _, n := range s.Nodes {
		if n.Addr.String() == server.Addr() {
			return n
		}
	}
	return figures.Node{}
}

func (s sample) withFigures() int {
	return len(slices.DeleteFunc(slices.Clone(s.Nodes), func(n figures.Node) bool { return n.Requests == nil }))
}

// keepBusy sends a server requests until stop is called.
func keepBusy(s *testbed.Server) (stop func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
				s.Try("EVAL", "for i = 1, 440 do redis.call('PING') end", 0)
			}
		}
	})
	return func() { close(done); wg.Wait() }
}

func TestTopFollowsTheCluster(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	// With this timeout, a sample that waited for the frozen node would never come.
	p := newProcess(t, "top", x.c.Addr(), "--json", "--interval", "100ms", "--connect-timeout", "1h")
	p.Stdout = nil
	pipe, err := p.StdoutPipe()
	must(t, err)
	p.start()
	lines := bufio.NewScanner(pipe)
	until := func(what string, holds func(sample) bool) {
		t.Helper()
		const mostSamples = 600
		for i := 0; i < mostSamples && lines.Scan(); i++ {
			var s sample
			if must(t, json.Unmarshal(lines.Bytes(), &s)); holds(s) {
				return
			}
		}
		t.Fatalf("no sample in which %s; the last: %s", what, lines.Text())
	}
	until("all answer", func(s sample) bool { return s.withFigures() == 3 })

	stop := keepBusy(x.b)
	until("b stands out", func(s sample) bool { return slices.Contains(s.node(x.b).StandsOut, figures.ManyRequests) })
	stop()

	x.a.Freeze()
	frozen := 0
	until("only a is unknown, for several samples", func(s sample) bool {
		if s.node(x.a).Memory == nil && s.withFigures() == 2 && len(s.Findings.With(health.NodeFrozen, health.NodeUnreachable)) == 1 {
			frozen++
		}
		return frozen == 5
	})
	x.a.Thaw()
	until("a is back", func(s sample) bool { return s.withFigures() == 3 })

	open(x.a, x.b, 7)
	until("the slot is moving", func(s sample) bool { return len(s.Moves) == 1 && s.Moves[0].Moving.String() == "7" })
	until("it counts as left open", func(s sample) bool { return len(s.Findings.With(health.OpenSlot)) == 1 })
	stabilise(7, x.a, x.b)

	added := x.Add(x.a.Config)
	ctl(t, "add-node", added.Addr(), x.a.Addr(), "--replica-of", x.a.Addr(), "--yes").exits(0)
	until("the new replica has a lag", func(s sample) bool { return s.node(added).Lag != nil })
	id := added.ID()
	added.Do("CLUSTER", "RESET", "SOFT") // as redis-cli removes a node, which keeps its id
	for _, s := range x.Servers[:3] {
		s.Do("CLUSTER", "FORGET", id)
	}
	until("it has left", func(s sample) bool { return len(s.Nodes) == 3 })

	for _, s := range x.Servers {
		s.Kill()
	}
	until("no node answers", func(s sample) bool { return s.Error != "" && len(s.Nodes) == 0 })
	x.b.Start()
	until("b is back", func(s sample) bool { return s.node(x.b).Memory != nil })

	must(t, pipe.Close())
	equal(t, "its complaints", p.wait().exits(0).stderr, "")
}

func TestLookingAtNodes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slotsOfA.Head(3), 10)

	// The cost of a sample is the difference between a long run and a short one.
	cost := func(samples int) (commands, connections int64) {
		x.a.Do("CONFIG", "RESETSTAT")
		o := ctl(t, "top", x.c.Addr(), "--interval", "100ms", "--count", fmt.Sprint(samples)).exits(0)
		equal(t, "tables", strings.Count(o.stdout, "REQ/S"), samples)
		equal(t, "it has escape codes", strings.Contains(o.stdout, "\x1b"), false)
		for _, match := range regexp.MustCompile(`cmdstat_(\S+):calls=(\d+)`).FindAllStringSubmatch(x.a.Do("INFO", "commandstats"), -1) {
			if !regexp.MustCompile(`^(hello|info|config|command|client\|info|cluster(\|(nodes|info|migration|getslotmigrations))?$)`).MatchString(match[1]) {
				t.Errorf("top sent %s", match[1])
			}
			calls, _ := strconv.ParseInt(match[2], 10, 64)
			commands += calls
		}
		return commands, x.a.Number("total_connections_received")
	}
	few, _ := cost(1)
	if many, connections := cost(11); many <= few || many-few > 10*4 || connections != 1 {
		t.Errorf("%d commands for 1 sample and %d for 11, on %d connections; want at most 4 a sample, on 1", few, many, connections)
	}
	ctl(t, "top", x.c.Addr(), "--interval", "0").exits(2, "--interval")

	metrics := func(code int, flags ...string) map[string]float64 {
		o := ctl(t, append([]string{"check", x.c.Addr(), "--format", "prometheus"}, flags...)...).exits(code)
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(o.stdout))
		must(t, err)
		sums := map[string]float64{}
		for name, family := range families {
			for _, m := range family.GetMetric() {
				sums[name] += m.GetGauge().GetValue()
			}
		}
		return sums
	}
	m := metrics(0)
	equal(t, "up, passed, slots, keys", fmt.Sprint(m["ctl_up"], m["ctl_check_passed"], m["ctl_shard_slots"], m["ctl_shard_keys"]), "1 1 16384 30")
	equal(t, "findings", int(m["ctl_findings"]), len(ctl(t, "check", x.c.Addr(), "--format", "json").json().Findings))
	equal(t, "passed with --strict", metrics(1, "--strict")["ctl_check_passed"], 0)
	ctl(t, "check", x.c.Addr(), "--format", "prometheus", "--json").exits(2)

	keyboard, terminal, err := pty.Open()
	must(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	before, err := term.GetState(int(terminal.Fd()))
	must(t, err)
	screen := bufio.NewReader(keyboard)
	await := func(phrase string) {
		for seen := ""; !strings.HasSuffix(seen, phrase); {
			b, err := screen.ReadByte()
			must(t, err)
			seen += string(b)
		}
	}
	for _, quit := range []string{"q", "\x03", "SIGTERM"} {
		must(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
		p := newProcess(t, "top", x.c.Addr(), "--interval", "1h")
		p.Stdin, p.Stdout, p.Env = terminal, terminal, append(p.Environ(), "TERM=xterm")
		p.start()
		await("REQ/S")
		must(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 8}))
		await("more nodes")
		code := 0
		if quit == "SIGTERM" {
			p.signal(syscall.SIGTERM)
			code = 143
		} else {
			_, err = io.WriteString(keyboard, quit)
			must(t, err)
		}
		await("\x1b[?1049l")
		p.wait().exits(code)
		after, err := term.GetState(int(terminal.Fd()))
		must(t, err)
		equal(t, "the terminal's modes", *after, *before)
	}

	x.a.Do("CONFIG", "SET", "maxmemory", "1gb")
	x.b.Do("ACL", "SETUSER", "default", "-info")
	x.c.Kill()
	var wide sample
	must(t, json.Unmarshal([]byte(ctl(t, "info", x.a.Addr(), "--wide", "--json").exits(0, "shards").stdout), &wide))
	equal(t, "a's limit", *wide.node(x.a).Maxmemory, 1<<30)
	equal(t, "nodes, and those with figures", fmt.Sprint(len(wide.Nodes), wide.withFigures()), "3 1")
	ctl(t, "info", x.a.Addr(), "--wide").exits(0, "/1G", "may not run INFO", "! "+x.c.Addr())

	m = metrics(3)
	equal(t, "metrics of a cluster out of reach", fmt.Sprint(len(m), m["ctl_up"], m["ctl_check_passed"]), "3 0 0")
	equal(t, "lines of a top that fails", strings.Count(ctl(t, "top", x.c.Addr(), "--json").exits(3).stdout, "\n"), 1)
}
