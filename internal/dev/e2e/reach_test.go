package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestReachOnlyTheGivenNode(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1, Hosts: threeHosts})
	data, replica := x.Fill(slot.Of(1, 201), 10), x.ReplicaOf(x.b)
	tunnel := readOnly(t)
	tunnel.refuses = func(addr string) bool { return addr != x.a.Addr() }
	found := tunnel.run(t, "check", x.a.Addr(), "--json").exits(1).json().Findings
	equal(t, "findings", len(found), 5)
	equal(t, "unreachable nodes", len(found.With(health.NodeUnreachable)), 5)
	o := tunnel.run(t, "fix", x.a.Addr(), "--yes", "--accept-data-loss", "--force-failover").exits(1, "cannot reach")
	equal(t, "it speaks of loss", strings.Contains(o.stdout+o.stderr, "data-loss"), false)
	tunnel.run(t, "del-node", x.a.Addr(), replica.ID(), "--yes").exits(4, "cannot reach")
	tunnel.run(t, "info", x.a.Addr()).exits(0, "(unreachable)", "at least 10 keys")
	x.RequireIntact(data...)
}

func TestReachAFailedPrimaryIsKeptAndTakenBack(t *testing.T) {
	t.Parallel()
	shape := withReplicas()
	shape.Hosts = threeHosts
	x := newTrio(t, shape)
	data, id := x.Fill(slot.Of(1), 10), x.a.ID()
	x.a.Do("SAVE")
	successor := x.crash(x.a)
	ctl(t, "info", x.c.Addr(), "--json").exits(0, "uncounted")
	testbed.Until(t, "the replica takes over", successor.IsPrimary)
	data = append(data, x.Fill(slot.Of(2), 10)...)
	doc := ctl(t, "check", x.c.Addr(), "--json").exits(1).json()
	equal(t, "the first finding", doc.Findings[0].Code, health.NodeDown)
	equal(t, "it advises a start", strings.HasPrefix(doc.adviceFor(health.NodeDown), "start it again"), true)
	equal(t, "placement findings", len(doc.Findings.With(health.HostRisk, health.SingleHost)), 0)
	ctl(t, x.fix()...).exits(1, "start it again")
	equal(t, "it is remembered", x.c.View().Knows(topology.NodeID(id)), true)

	ctl(t, "del-node", x.c.Addr(), id, "--yes").exits(0)
	x.a.Start()
	testbed.Until(t, "it follows its successor", func() bool { return !x.a.IsPrimary() })
	both := x.c.Addr() + "," + x.a.Addr()
	ctl(t, "fix", both, "--yes").exits(1, "ctl add-node "+x.a.Addr()+" "+both)
	ctl(t, "add-node", x.a.Addr(), both, "--yes").exits(0)
	equal(t, "the successor's replica", x.ReplicaOf(successor), x.a)
	ctl(t, "check", both, "--wait", "20s").exits(0)
	x.RequireIntact(data...)
}

func TestReachOldDataWinsNoSlotBack(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}})
	x.Fill(slot.Of(1), 10)
	x.a.Do("SAVE")
	x.a.Kill()
	ctl(t, x.fix("--accept-data-loss")...).exits(0)
	data := x.Fill(slot.Of(2), 10)
	// With the highest epoch it keeps its claim, instead of turning into a replica.
	path := filepath.Join(x.a.Dir, "nodes.conf")
	conf, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, regexp.MustCompile(`(myself,master - \d+ \d+) \d+`).ReplaceAll(conf, []byte("$1 99")), 0o600))
	x.a.Start()
	ctl(t, "fix", x.a.Addr(), "--yes").exits(1, "ctl add-node "+x.a.Addr())
	ctl(t, "add-node", x.a.Addr(), x.c.Addr(), "--yes").exits(4, "--discard-data")
	ctl(t, "add-node", x.a.Addr(), x.c.Addr(), "--yes", "--discard-data").exits(0, "LOSING")
	equal(t, "its slots", x.a.Slots().Len(), 0)
	x.RequireIntact(data...)
}
