package engine

import (
	"testing"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestWhyNotAtomic(t *testing.T) {
	old := func(n *topology.Node) {
		n.Dialect, n.Server = topology.NoAtomic, topology.Server{Flavor: topology.Redis, Version: "7.4.0"}
	}
	name := string(topology.Redis) + " 7.4.0"
	needsReplicas := func(_, to *topology.Node) { to.Replication.NeedsReplicas = true }
	for _, tc := range []struct {
		asked   Kind
		arrange func(from, to *topology.Node)
		want    string
	}{
		{Auto, func(_, _ *topology.Node) {}, ""},
		{Classic, func(_, _ *topology.Node) {}, "--engine classic"},
		{Auto, func(_, to *topology.Node) { to.Denied = []topology.Check{topology.CheckJobs} }, "this user may not run atomic migrations"},
		{Atomic, func(from, _ *topology.Node) { old(from) }, name + " has no atomic migration"},
		{Auto, func(_, to *topology.Node) { old(to) }, "the target, " + name + ", does not support the source's kind of atomic migration"},
		{Auto, func(from, _ *topology.Node) { from.Memory = topology.Memory{RSS: 60, System: 100} }, ""},
		{Auto, func(from, _ *topology.Node) { from.Memory = topology.Memory{RSS: 61, System: 100} }, "the source has too little memory left to fork"},
		{Auto, needsReplicas, "the target has min-replicas-to-write, and would drop keys during an atomic migration if a replica fell behind"},
		{Atomic, needsReplicas, ""},
	} {
		var from, to topology.Node
		from.Dialect, to.Dialect = topology.RedisAtomic, topology.RedisAtomic
		tc.arrange(&from, &to)
		if got := WhyNotAtomic(tc.asked, &from, &to); got.String() != tc.want || got.IsNone() != (tc.want == "") {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestFailuresCountUntilASlotMoves(t *testing.T) {
	all, rest := slot.Span(0, 9), slot.Span(5, 9)
	c := NewChoice(all)
	if got := [...]int{c.CountFailure(all), c.CountFailure(all), c.CountFailure(rest), c.FailureCount()}; got != [...]int{1, 2, 1, 3} {
		t.Errorf("got %v", got)
	}
	c.UseClassic(rest)
	if c.IsAtomic(plan.Move{Slots: all}) || !c.IsAtomic(plan.Move{Slots: all.Minus(rest)}) {
		t.Error("a move must be atomic exactly if all its slots are")
	}
}
