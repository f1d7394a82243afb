package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

func TestFixIsNotBlockedByAnUnrelatedDeadNode(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slot.Of(1), 10)
	open(x.a, x.b, 1)
	send(x.a, x.b, 1, 4)
	replica := x.ReplicaOf(x.c)
	replica.Kill()
	ctl(t, x.fix()...).exits(1, replica.Addr(), "del-node")
	x.RequireIntact(data...)
}

func TestDelNodeForgetsWhatFixLeaves(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Empty: 1, Config: testbed.Config{NodeTimeout: quickFailover}})
	ghost, id := x.Servers[3], x.Servers[3].ID()
	ghost.Kill()
	testbed.Until(t, "it is flagged", func() bool { return x.c.View().Member(topology.NodeID(id)).Failing() })
	ctl(t, x.fix()...).exits(1, "start it again")
	x.a.Do("CLUSTER", "FORGET", id) // one that some members remember keeps coming back
	ctl(t, "del-node", x.Addr(), id, "--yes").exits(0)
	for _, s := range x.Running() {
		equal(t, s.Addr()+" remembers it", strings.Contains(s.Do("CLUSTER", "NODES"), id), false)
	}
}

func moveToNewAddresses(c *testbed.Cluster) {
	const host = "127.0.0.9"
	for _, s := range c.Servers {
		s.Do("SAVE")
		s.Kill()
	}
	for _, s := range c.Servers {
		s.Host = host
		s.Start()
	}
}

func TestFixAfterEveryAddressChanged(t *testing.T) {
	t.Parallel()
	x, stranger := newTrio(t, testbed.Shape{Replicas: 1}), newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(10), 10)
	moveToNewAddresses(x.Cluster)
	ctl(t, "fix", strings.Join(append(x.Addrs(), stranger.Addr()), ","), "--yes").exits(2, "not in the same cluster")
	ctl(t, "fix", strings.Join(x.Addrs(), ","), "--yes").exits(0)
	ctl(t, "check", x.Addr()).exits(0)
	x.RequireIntact(data...)
	equal(t, "the other cluster's size", len(stranger.a.View().Members), 3)
}

func TestFixForceFailover(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slot.Of(1, 201), 10)
	// With two of three primaries gone there is no majority to elect anyone.
	successors := []*testbed.Server{x.ReplicaOf(x.a), x.ReplicaOf(x.b)}
	x.Quiesce(x.a, successors[0])
	x.Quiesce(x.b, successors[1])
	x.a.Kill()
	x.b.Kill()
	ctl(t, "del-node", x.Addr(), successors[0].ID(), "--yes").exits(4, "only copy")
	ctl(t, x.fix("--accept-data-loss")...).exits(4, "--force-failover")
	o := ctl(t, x.fix("--force-failover")...).exits(0, "start it again", "Done: ")
	equal(t, "a success says FAILED", strings.Contains(o.stdout, "FAILED"), false)
	equal(t, "the successors' slots", successors[0].Slots().Union(successors[1].Slots()).String(), "0-399")
	x.RequireIntact(data...)
}

func TestFixALostShard(t *testing.T) {
	t.Parallel()
	for _, forgotten := range []bool{false, true} {
		parallel(t, fmt.Sprint("forgotten ", forgotten), func(t *testing.T) {
			x := newTrio(t, withReplicas())
			data, id := x.Fill(slot.Of(201), 10), x.a.ID()
			x.ReplicaOf(x.a).Kill()
			x.a.Kill()
			for _, s := range x.Running() {
				if forgotten {
					s.Do("CLUSTER", "FORGET", id)
				}
			}
			ctl(t, x.fix()...).exits(4, "slots 0-199", "--accept-data-loss")
			ctl(t, x.fix("--accept-data-loss")...).exits(0)
			x.RequireIntact(data...)
			equal(t, "members", len(x.b.View().Members), 4)
		})
	}
}

func TestFixGivesUpNoKeysThatAFrozenReplicaMayHave(t *testing.T) {
	t.Parallel()
	for _, wakes := range []bool{true, false} {
		parallel(t, fmt.Sprint("it wakes ", wakes), func(t *testing.T) {
			x := newTrio(t, withReplicas())
			own, others, replica := x.Fill(slot.Of(1), 10), x.Fill(slot.Of(201), 10), x.ReplicaOf(x.a)
			x.Quiesce(x.a, replica)
			replica.Freeze()
			x.a.Kill()
			o := ctl(t, x.fix("--accept-data-loss", "--json")...).exits(4, replica.Addr(), "may still have")
			if wakes {
				replica.Thaw()
				ctl(t, x.fix("--force-failover")...).exits(0)
				x.RequireIntact(own...)
			} else {
				follow(t, o.json().Advice, "").exits(0)
				ctl(t, x.fix("--accept-data-loss")...).exits(0, "LOSING")
				replica.Kill()
			}
			x.RequireIntact(others...)
		})
	}
}
