package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// prompted is ctl waiting for an answer from a terminal.
type prompted struct {
	*process
	keyboard *os.File
	screen   func() string
}

func atPrompt(t *testing.T, args ...string) prompted {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	defer terminal.Close()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr")) // unlike a buffer, it can be read while ctl runs
	must(t, err)
	defer stderr.Close()
	p := prompted{newProcess(t, args...), keyboard, func() string {
		content, _ := os.ReadFile(stderr.Name())
		return string(content)
	}}
	p.Stdin, p.Stderr = terminal, stderr
	if args[0] == "--cluster" { // which asks on standard output
		p.Stdout = stderr
	}
	p.start()
	testbed.Until(t, "ctl asks", func() bool { return strings.Contains(p.screen(), "Go ahead?") })
	return p
}

// confirmInVain says yes, and wants ctl to fail and to change nothing.
func (x trio) confirmInVain(p prompted) {
	x.t.Helper()
	before := x.holdings()
	_, err := p.keyboard.WriteString("yes\n")
	must(x.t, err)
	later(x.t, time.Minute, func() { _ = p.Process.Kill() }) // should it ask again
	o := p.wait()
	if o.stderr = p.screen(); o.code <= 0 {
		x.t.Errorf("want a failure from %s", o)
	}
	equal(x.t, "the cluster", x.holdings(), before)
}

const rivalLease = "ctl-lease/2020-01-01T00:00:00.000000000Z/reshard/rival@elsewhere/1"

// leaseToRival holds the lease on every node as another run would, until the test ends.
func (x trio) leaseToRival() {
	for _, s := range x.Servers {
		must(x.t, s.NewClient(0, time.Minute).Do(x.t.Context(), "CLIENT", "SETNAME", rivalLease).Err())
	}
}

// connectionsOfCtl is the client ids that carry any lease but the rival's.
func connectionsOfCtl(s *testbed.Server) (ids []string) {
	for _, match := range regexp.MustCompile(`(?m)^id=(\d+) .* name=(ctl-lease/\S+)`).FindAllStringSubmatch(s.Do("CLIENT", "LIST"), -1) {
		if match[2] != rivalLease {
			ids = append(ids, match[1])
		}
	}
	return ids
}

func (x trio) disconnectCtl() {
	x.t.Helper()
	for _, s := range x.Servers {
		ids := connectionsOfCtl(s)
		equal(x.t, "ctl is connected to "+s.Addr(), len(ids) > 0, true)
		for _, id := range ids {
			s.Do("CLIENT", "KILL", "ID", id)
		}
	}
}

func TestLeaseIsCheckedAgainAfterAPrompt(t *testing.T) {
	t.Parallel()
	parallel(t, "suspended past the servers' timeout", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slotsOfA, 2)
		p := atPrompt(t, "--cluster", "reshard", x.Addr(), "--cluster-from", x.a.ID(), "--cluster-to", x.b.ID(), "--cluster-slots", "10")
		p.signal(syscall.SIGSTOP)
		for _, s := range x.Servers {
			s.Do("CONFIG", "SET", "timeout", 1)
		}
		for _, s := range x.Servers {
			testbed.Until(t, "the server closes ctl's connections", func() bool { return len(connectionsOfCtl(s)) == 0 })
			s.Do("CONFIG", "SET", "timeout", 0)
		}
		x.leaseToRival()
		p.signal(syscall.SIGCONT)
		x.confirmInVain(p)
		x.RequireIntact(data...)
	})
	for name, command := range map[string]func(trio) []string{
		"reshard": func(x trio) []string { return []string{"reshard", x.Addr(), "--to", x.b.ID(), "--range", "0-9"} },
		"fix": func(x trio) []string {
			open(x.a, x.b, 1)
			return []string{"fix", x.Addr()}
		},
	} {
		parallel(t, name+" is disconnected", func(t *testing.T) {
			x := newTrio(t, testbed.Shape{})
			data := x.Fill(slotsOfA.Head(10), 10)
			p := atPrompt(t, command(x)...)
			x.leaseToRival()
			x.disconnectCtl()
			time.Sleep(time.Second) // ctl reconnects, so that no request fails after the answer
			x.confirmInVain(p)
			equal(t, "the slots that lost keys", x.lost(data).String(), "")
		})
	}
}

func TestGuardsAreCheckedAgainAfterAPrompt(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withoutReplicas())
		data := x.Fill(slotsOfA.Head(10), 10)
		p := atPrompt(t, "reshard", x.Addr(), "--to", x.b.ID(), "--range", "0-9", "--engine", engine)
		wantReplicas(t, x.b)
		x.confirmInVain(p)
		x.RequireIntact(data...)
	})
}

func TestPlanIsCheckedAgainAfterAPrompt(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]func(trio) []string{
		"reshard":   func(x trio) []string { return []string{"reshard", x.Addr(), "--to", x.b.ID(), "--range", "0-29"} },
		"rebalance": func(x trio) []string { return []string{"rebalance", x.Addr(), "--threshold", "0"} },
		"add-node":  func(x trio) []string { return x.addAndRebalance(testbed.Start(x.t, testbed.Config{})) },
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Slots: nearlyEven(100)})
			data := x.Fill(slotsOfA.Head(20), 5)
			p := atPrompt(t, command(x)...)
			for s := range slot.Span(20, 69).Each() { // another tool gives some empty slots to c
				open(x.a, x.c, s)
				x.c.Do("CLUSTER", "SETSLOT", int(s), "NODE", x.c.ID())
				x.a.Do("CLUSTER", "SETSLOT", int(s), "NODE", x.c.ID())
			}
			x.Settle()
			x.confirmInVain(p)
			x.RequireIntact(data...)
		})
	}
}

func TestLeaseIsCheckedAgainAfterAReconnection(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withoutReplicas())
		data := x.Fill(slotsOfA.Head(30), 20)
		once(1, x.midway(), func() {
			x.leaseToRival()
			x.disconnectCtl()
		}).run(t, x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "200")...).exits(1, "another run")
		equal(t, "slots are left", x.a.Slots().Overlaps(slotsOfA.Head(30)), true)
		equal(t, "the slots that lost keys", x.lost(data).String(), "")
	})
}
