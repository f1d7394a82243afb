package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/system/wait"
)

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(100), 20)
	first := newProcess(t, x.reshard(x.b, "0-99", "--limit-keys", "20", "--engine", "classic")...).start()
	testbed.Until(t, "the first run moves keys", func() bool { return x.b.Do("DBSIZE") != "0" })
	pid := fmt.Sprintf("pid %d", first.Process.Pid)
	ctl(t, x.reshard(x.c, "150")...).exits(4, "ctl reshard by", pid)
	ctl(t, x.fix()...).exits(4, pid)
	first.signal(syscall.SIGKILL)
	first.wait()

	ctl(t, x.reshard(x.b, "0-99")...).exits(0)
	x.RequireIntact(data...)

	racers := wait.All([]*testbed.Server{x.a, x.c}, func(to *testbed.Server) int {
		return ctl(t, x.reshard(to, "0-99", "--limit-keys", "400")...).code
	})
	slices.Sort(racers)
	equal(t, "the exit codes of two runs that start together", fmt.Sprint(racers), "[0 4]")
	x.RequireIntact(data...)
}

func TestAnotherToolStopsTheRun(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slotsOfA.Head(30), 20)
		opened := false
		watching(func(r request) {
			if !opened && r.is("CLUSTER NODES") && x.b.Slots().Has(0) {
				opened = x.a.Try("CLUSTER", "SETSLOT", 150, "MIGRATING", x.c.ID()).Err() == nil
			}
		}).run(t, x.reshard(x.b, "0-29", "--engine", engine, "--limit-keys", "300")...).exits(1, "another tool", "slot 150")
		equal(t, "the other tool opened its slot", opened, true)
		ctl(t, x.fix()...).exits(0)
		x.RequireIntact(data...)
	})
}

func TestWritesNeverReachAStrangerAtAMembersAddress(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}})
	x.Fill(slot.Of(1), 5)
	w := once(1, func(r request) bool { return r.is("CLUSTER SETSLOT") }, func() {
		x.b.Kill()
		must(t, os.Remove(filepath.Join(x.b.Dir, "nodes.conf")))
		x.b.Start()
	})
	w.run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, x.b.Addr())
	equal(t, "the stranger's SETSLOT count", x.b.Info("cmdstat_cluster|setslot"), "")
	equal(t, "the stranger's marks", x.b.View().Me().Marked().String(), "")
	equal(t, "the stranger's peers", len(x.b.View().Members), 1)
}

// dropsAfter is a wire whose connections all drop for a moment, just after the request has been answered.
func dropsAfter(matches func(request) bool) *wire {
	var w *wire
	sent := false
	follows := func(r request) bool {
		defer func() { sent = sent || matches(r) }()
		return sent && r.starts && r.is("CLUSTER NODES")
	}
	w = once(1, follows, func() { w.tunnel.drop(300 * time.Millisecond) })
	return w
}

func TestAWaitTakesTheLeaseAgainAfterALostTunnel(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data, leaving := x.Fill(slot.Of(1), 10), x.ReplicaOf(x.a)
	isReset := func(r request) bool { return r.is("CLUSTER RESET") }
	dropsAfter(isReset).run(t, "del-node", x.Addr(), leaving.Addr(), "--yes").exits(0)
	leaving.Kill()
	equal(t, "the members", len(x.a.View().Members), 5)
	x.RequireIntact(data...)
}

func TestAWaitEndsIfAnotherRunHasTakenTheCluster(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	leaving := x.ReplicaOf(x.a)
	isReset := func(r request) bool {
		if r.is("CLUSTER RESET") {
			for _, s := range x.Servers { // as a run does; the tunnel may return in the middle of a snapshot
				must(t, s.NewClient(0, time.Minute).Do(t.Context(), "CLIENT", "SETNAME", "ctl-lease/2020").Err())
			}
		}
		return r.is("CLUSTER RESET")
	}
	dropsAfter(isReset).run(t, "del-node", x.Addr(), leaving.Addr(), "--yes").exits(1, "another run holds the cluster")
	equal(t, "the members", len(x.a.View().Members), 6)
}
