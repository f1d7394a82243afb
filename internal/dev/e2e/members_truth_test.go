package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestMembersOfMixedVersions(t *testing.T) {
	t.Parallel()
	older, newer := testbed.OlderAndNewer(t)
	x := newTrio(t, testbed.Shape{Builds: []testbed.Build{older, newer, newer}, Hosts: []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}})
	data := x.Fill(slot.Of(1, 201), 5)
	stays := []string{"cluster-allow-replica-migration no"} // or after 5 s, a's spare replica leaves for b or c
	old, upgraded := x.Add(testbed.Config{Build: older, Lines: stays}), x.Add(testbed.Config{Build: newer, Lines: stays})
	readOnly(t).run(t, "add-node", old.Addr(), x.Addr(), "--replica-of", x.b.ID(), "--yes").exits(4, "cannot read")
	ctl(t, "add-node", upgraded.Addr(), x.Addr(), "--replica-of", x.a.ID(), "--yes").exits(0)
	readOnly(t).run(t, "failover", x.Addr(), x.a.ID(), "--yes").exits(4, "cannot read")
	readOnly(t).run(t, "failover", x.Addr(), "--evacuate", x.a.Host, "--yes").exits(4, "cannot read")
	readOnly(t).run(t, "failover", x.Addr(), upgraded.ID(), "--simulate").exits(0, "cannot read")

	ctl(t, "add-node", old.Addr(), x.Addr(), "--replica", "--yes").exits(0)
	equal(t, "the only primary that it can read", old.View().Me().Primary, x.a.View().Self)
	ctl(t, "del-node", x.c.Addr(), x.a.ID(), "--drain", "--yes").exits(4, "cannot read", old.Addr())
	equal(t, "its slots", x.a.Slots().String(), slotsOfA.String())
	ctl(t, "failover", x.Addr(), x.a.ID(), "--yes").exits(0)
	equal(t, "the replica that can feed the others is promoted", old.IsPrimary(), true)
	x.RequireIntact(data...)
}

func TestMembersGetReplicasAndFailOver(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Empty: 1})
	data, empty := x.Fill(slot.Of(1), 5), x.Servers[3]
	readOnly(t).run(t, "failover", x.Addr(), x.a.ID(), "--yes").exits(4, "no replica")
	readOnly(t).run(t, "add-node", x.a.Addr(), x.Addr(), "--replica", "--yes").exits(4, "already a primary")
	for range 4 {
		ctl(t, "add-node", x.Add(x.a.Config).Addr(), x.Addr(), "--replica", "--yes").exits(0)
	}
	equal(t, "replicas of the empty primary", empty.Number("connected_slaves"), 1)

	successor := x.ReplicaOf(x.a)
	ctl(t, "failover", x.Addr(), x.a.Addr(), "--yes").exits(0)
	equal(t, "the old primary follows", x.ReplicaOf(successor), x.a)
	readOnly(t).run(t, "add-node", successor.Addr(), x.Addr(), "--replica", "--yes").exits(0, "now a primary")
	readOnly(t).run(t, "add-node", successor.Addr(), x.Addr(), "--replica-of", x.a.ID(), "--yes").exits(0, "now a primary")

	readOnly(t).run(t, "del-node", x.Addr(), x.a.ID(), "--simulate").exits(0, "last replica")
	readOnly(t).run(t, "del-node", x.Addr(), x.b.ID(), "--drain", "--simulate").exits(0, "majority")
	x.RequireIntact(data...)
}

func TestMembersLeaveTogether(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slot.Of(1, 201), 5)
	leaving, orphan := x.ReplicaOf(x.a), x.ReplicaOf(x.b)
	withAddress := readOnly(t)
	withAddress.env = map[string]string{"CTL_ADDR": x.c.Addr()}
	withAddress.run(t, "del-node", x.a.Addr(), x.b.Addr(), "--drain", "--simulate").exits(0, "removes only "+x.b.Addr(), x.a.Addr()+","+x.b.Addr())

	names := strings.Join([]string{x.a.Addr(), x.b.ID(), leaving.Addr()}, ",")
	readOnly(t).run(t, "del-node", x.c.Addr(), names, "--yes").exits(4, "--drain")
	o := ctl(t, "del-node", x.c.Addr(), names, "--drain", "--yes").exits(0, "400 slots", "majority")
	equal(t, "plans shown", strings.Count(o.stdout, "- reset"), 3)
	readOnly(t).run(t, "del-node", x.c.Addr(), names, "--drain", "--yes").exits(0, "nothing to remove")
	equal(t, "members", len(x.c.View().Members), 3)
	equal(t, "the primary of the replica that stays", orphan.View().Me().Primary, x.c.View().Self)
	for _, s := range []*testbed.Server{x.a, x.b, leaving} {
		equal(t, "a removed node's peers", len(s.View().Members), 1)
		s.Kill()
	}
	x.RequireIntact(data...)
}

// The transfer takes a second for each key, so a wait that was extended would end in success.
func TestMembersKeepTheirWait(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(1), 10)
	x.a.Do("CONFIG", "SET", "rdb-key-save-delay", 1_000_000)
	ctl(t, "add-node", x.Add(x.a.Config).Addr(), x.Addr(), "--replica-of", x.a.ID(), "--wait", "2s", "--yes").exits(1, "after 2s", "not yet in sync")
	x.RequireIntact(data...)
}

func TestMembersThatLoadAreAwaited(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"key-load-delay 10000", "rdbcompression no"}}})
	data := append(x.Fill(slot.Of(1), 5), x.Load(testbed.Strings{Prefix: testbed.Tag(201), Count: 300, Size: 100_000}))
	replica := x.Add(x.a.Config)
	ctl(t, "add-node", replica.Addr(), x.Addr(), "--yes").exits(0)
	id := replica.ID()
	replica.Do("CLUSTER", "REPLICATE", x.b.ID())
	testbed.Until(t, "the replica loads", func() bool { return replica.Info("loading") == "1" })
	ctl(t, "del-node", x.c.Addr(), id, "--yes").exits(0)

	// The emptied node follows b by itself, and loads its keys.
	ctl(t, "del-node", x.c.Addr(), x.a.ID(), "--drain", "--yes").exits(0)
	for _, s := range []*testbed.Server{replica, x.a} {
		equal(t, "a removed node's peers", len(s.View().Members), 1)
		s.Kill()
	}
	x.RequireIntact(data...)
}

func TestMembersKeepWhatOnlyAReplicaHolds(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	small, last := x.ReplicaOf(x.b), x.ReplicaOf(x.a)
	x.Fill(slot.Of(1, 201), 20)
	x.awaitReplication()
	small.Do("CONFIG", "SET", "maxmemory", small.Number("used_memory")/2)
	ctl(t, "failover", x.Addr(), x.b.ID(), "--yes").exits(4, "maxmemory")
	ctl(t, "failover", x.Addr(), small.ID(), "--yes").exits(4, "maxmemory")

	dropOut(t, last)
	restartWith(t, x.a)
	testbed.Eventually(t, func() error { return x.a.Try("SET", testbed.Tag(1), "new").Err() })
	ctl(t, "del-node", x.Addr(), last.ID(), "--yes").exits(4, "only copy")
	equal(t, "the replica's keys", last.Do("DBSIZE"), "20")
}

// A replica that hears of the old primary's new role before the new primary's claim stays with the old one.
func TestFailoverLeavesNoReplicaWithTheOldPrimary(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data, successor, other := x.Fill(slot.Of(1), 10), x.ReplicaOf(x.a), x.Add(x.a.Config)
	ctl(t, "add-node", other.Addr(), x.Addr(), "--replica-of", x.a.Addr(), "--yes").exits(0)
	asked := false
	afterFailover := func(r request) bool {
		defer func() { asked = asked || r.is("CLUSTER FAILOVER") }()
		return asked
	}
	once(1, afterFailover, func() {
		x.FailOver(successor) // a server may drop the first request
		testbed.Until(t, "the other replica has heard of both", func() bool {
			view := other.View()
			return view.SlotsOf(successor.View().Self).Has(1) && view.Member(x.a.View().Self).IsReplica()
		})
		editOwnLine(t, other, func(fields []string) []string { return slices.Replace(fields, 3, 4, x.a.ID()) })
	}).run(t, "failover", x.Addr(), successor.Addr(), "--yes").exits(0)
	equal(t, "its primary", string(other.View().Me().Primary), successor.ID())
	x.RequireIntact(data...)
}

// ctl itself sends MEETs to speed up gossip, and one may still be under way at the reset.
func TestARemovedNodeIsNotMetAgain(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Empty: 1})
	leaving := x.Servers[3]
	once(1, func(r request) bool { return r.is("CLUSTER FORGET") }, func() {
		x.b.Do("CLUSTER", "MEET", leaving.Host, leaving.Port)
	}).run(t, "del-node", x.Addr(), leaving.Addr(), "--yes").exits(0)
	for _, s := range x.Servers[:3] {
		equal(t, "the members that "+s.Addr()+" knows", len(s.View().Members), 3)
	}
	equal(t, "the members that the removed node knows", len(leaving.View().Members), 1)
}

func TestARemovalOutlastsOneLostConnection(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]struct {
		request string
		nth     int
		how     fate
	}{
		"the first look":    {"CLUSTER NODES", 1, loseReply},
		"a later look":      {"CLUSTER NODES", 2, loseReply},
		"the reset":         {"CLUSTER RESET", 1, loseRequest},
		"the reset's reply": {"CLUSTER RESET", 1, loseReply},
	} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Empty: 1})
			leaving := x.Servers[3]
			isIt := func(r request) bool { return r.addr == leaving.Addr() && r.is(cut.request) }
			hooked(cut.nth, isIt, func() fate { return cut.how }).run(t, "del-node", x.Addr(), leaving.Addr(), "--yes").exits(0)
			equal(t, "the members", len(x.a.View().Members), 3)
			equal(t, "the members that the removed node knows", len(leaving.View().Members), 1)
		})
	}
}
