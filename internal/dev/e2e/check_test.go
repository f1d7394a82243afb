package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// finding requires that check reports the code, and returns the first such finding.
func finding(t *testing.T, addr string, code health.Code, flags ...string) health.Finding {
	t.Helper()
	o := readOnly(t).run(t, append([]string{"check", addr, "--json"}, flags...)...)
	doc := o.json()
	found := doc.Findings.With(code)
	if len(found) == 0 || doc.adviceFor(code) == "" {
		t.Fatalf("want %s with advice from %s", code, o)
	}
	if found[0].IsError() {
		o.exits(1)
	}
	return found[0]
}

func TestCheckAbsentNodes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1, Config: testbed.Config{NodeTimeout: time.Minute}})
	replica := x.ReplicaOf(x.b)
	id := topology.NodeID(replica.ID())

	replica.Freeze()
	dials := 0
	watching(func(r request) {
		if r.addr == replica.Addr() && r.is("HELLO") {
			dials++
		}
	}).run(t, "check", x.Addr()).exits(1, "node-frozen", replica.Addr())
	equal(t, "waits for a frozen node, counting those in the background, are at most 5", dials <= 5, true)
	equal(t, "the frozen node was asked", dials > 0, true)
	replica.Thaw()

	replica.Do("CONFIG", "SET", "requirepass", "secret")
	equal(t, "the node", finding(t, x.Addr(), health.NodeAuth).Nodes[0], id)
	ctl(t, "check", replica.Addr()).exits(3, "--pass-file")

	replica.Kill()
	equal(t, "the node", finding(t, x.Addr(), health.NodeDown).Nodes[0], id)
	ctl(t, "check", replica.Addr()).exits(3, "unreachable")
	ctl(t, "check", replica.Addr()+","+x.Addr()).exits(1, "node-down")

	waiting := newProcess(t, "check", x.Addr(), "--wait", "60s").start()
	replica.Start()
	waiting.wait().exits(0)

	// With another bus port the members never learn that the id has changed.
	replica.Kill()
	must(t, os.Remove(filepath.Join(replica.Dir, "nodes.conf")))
	if replica.Build.AtLeast(7, 0) {
		replica.Lines = []string{fmt.Sprint("cluster-port ", testbed.ReservePort(t))}
		replica.Start()
		equal(t, "the node", finding(t, x.Addr(), health.WrongNode).Nodes[0], id)
	}

	x.restartSlowly(x.a, 20*time.Second)
	equal(t, "the slots", finding(t, x.c.Addr(), health.NodeLoading).Slots.String(), "0-199")
}

func TestCheckFindings(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1, Empty: 1})
	ctl(t, "check", x.Addr()).exits(0, "single-host")
	ctl(t, "check", x.Addr(), "--strict").exits(1)

	x.Fill(slot.Of(1, 2), 10)
	open(x.a, x.b, 1)
	equal(t, "the slots", finding(t, x.Addr(), health.OpenSlot).Slots.String(), "1")
	stabilise(1, x.a, x.b)
	strand(x.a, x.b, 2, 4)
	equal(t, "it counts the keys", strings.Contains(finding(t, x.Addr(), health.StrandedKeys).Message, "4 keys"), true)
	ctl(t, x.fix()...).exits(0)

	x.b.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
	x.ReplicaOf(x.c).Do("CONFIG", "SET", "maxmemory", x.c.Number("used_memory")/2)
	x.a.Do("CLUSTER", "MEET", "127.0.0.1", testbed.ReservePort(t))
	spare := x.Servers[3]
	gone := x.ReplicaOf(spare)
	codes := []string{"setting-mismatch", "maxmemory-policy", "memory-high", "handshake"}
	if x.a.Build.AtLeast(7, 0) {
		x.a.Do("FUNCTION", "LOAD", library)
		codes = append(codes, "function-mismatch")
	}
	ctl(t, "check", x.Addr()).exits(0, codes...)
	gone.Kill()
	finding(t, x.Addr(), health.NodeDown)

	replica := x.ReplicaOf(x.b)
	replica.Do("CONFIG", "SET", "masterauth", "wrong")
	x.b.Do("ACL", "SETUSER", "default", "-psync", "-sync")
	x.b.Do("CLIENT", "KILL", "TYPE", "replica")
	equal(t, "the node", string(finding(t, x.Addr(), health.ReplicaLinkDown).Nodes[0]), replica.ID())
}

func TestCheckRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var writers sync.WaitGroup
	writers.Go(func() {
		client := x.a.NewClient(0, time.Minute)
		for n := 0; ctx.Err() == nil; n++ {
			client.Eval(ctx, "for i = 1, 200 do redis.call('SET', KEYS[1] .. i, 1, 'PX', 1 + i % 20) end", []string{testbed.Tag(slot.Slot(n % 200))})
			time.Sleep(time.Millisecond)
		}
	})
	defer writers.Wait()
	defer stop()
	for range 15 {
		equal(t, "findings besides the single host", len(ctl(t, "check", x.Addr(), "--json").exits(0).json().Findings), 1)
	}
}

func TestCheckRoundsDoNotGrowWithNodes(t *testing.T) {
	t.Parallel()
	mostTrips := func(primaries int) int {
		c := testbed.Form(t, testbed.Shape{Primaries: primaries})
		// Each node's first request is held until all have theirs, which only concurrent asking survives.
		trips, waiting := map[string]int{}, sync.WaitGroup{}
		waiting.Add(primaries - 1)
		w := watching(func(r request) {
			if r.starts {
				trips[r.addr]++
			}
		})
		w.beforeDial = func(addr string) {
			if addr != c.Addr() {
				waiting.Done()
				waiting.Wait()
			}
		}
		w.run(t, "check", c.Addr()).exits(0)
		return slices.Max(slices.Collect(maps.Values(trips)))
	}
	equal(t, "round trips to a node of nine, against one of three", mostTrips(9), mostTrips(3))
}

func TestCheckSaysWhatItMayNotCheck(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.Fill(slot.Of(1), 1)
	for _, s := range x.Servers {
		s.Do("ACL", "SETUSER", "viewer", "on", ">pw", "+cluster|nodes", "+cluster|info", "+info")
	}
	ctl(t, "check", x.Addr(), "--user", "viewer", "-a", "pw").exits(0, "Not checked", "stranded keys", "settings")
	ctl(t, append(x.reshard(x.b, "1"), "--user", "viewer", "-a", "pw", "--simulate")...).exits(4, "does not let this user")
}
