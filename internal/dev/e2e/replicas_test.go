package e2e

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestMoveWaitsForAReplicaThatDropsOut(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withReplicas())
		data, move, underWay := x.slowMove(engine)
		replica := x.ReplicaOf(x.b)
		// It is out for longer than the rest of the move would take.
		once(1, underWay, func() { later(t, 5*time.Second, dropOut(t, replica)) }).run(t, move...).exits(0)
		equal(t, "the keys on the replica", replica.Do("DBSIZE"), "400")
		x.RequireIntact(data...)
	})
}

func TestMoveStopsForAReplicaThatStaysOut(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, withReplicas())
		data, move, underWay := x.slowMove(engine)
		successor := x.ReplicaOf(x.b)
		doc := once(1, underWay, func() { dropOut(t, successor) }).run(t, move...).exits(1).json()
		equal(t, "open", doc.Open.String(), "")
		x.RequireIntact(data...)
		x.replace(x.b, successor)
		equal(t, "the slots that lost keys with the target", x.lost(data).String(), "")
	})
}

// Valkey 9 runs SETSLOT on the replicas first, and loses the keys if the target dies meanwhile.
// ctl claims slots another way, which needs an epoch above the target's.
func TestValkeyTargetWithReplicasIsNeverSentSetslotNode(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"lost", "denied", "tied"} {
		parallel(t, "the replica's bump is "+name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			data := x.Fill(slotsOfA.Head(3), 10)
			replica, id := x.ReplicaOf(x.b), x.b.ID()
			applies := x.b.Build.IsValkey && x.b.Build.AtLeast(9, 0)
			if name == "tied" {
				bumpTogether(t, x.b, replica)
			} else {
				x.b.Do("CLUSTER", "BUMPEPOCH")
			}
			x.Settle()
			if name == "denied" && applies {
				replica.Do("ACL", "SETUSER", "default", "-cluster|bumpepoch")
				equal(t, "the bump is denied", replica.Try("CLUSTER", "BUMPEPOCH").Err() != nil, true)
			}
			bumpsLost, told := 0, false
			o := newWire(func(r request) fate {
				told = told || (r.addr == x.b.Addr() && r.is("CLUSTER SETSLOT") && r.assignsSlots() && r.words[4] == id)
				if name == "lost" && r.addr == replica.Addr() && r.is("CLUSTER BUMPEPOCH") && bumpsLost < 3 {
					bumpsLost++
					return loseRequest
				}
				return deliver
			}).run(t, x.reshard(x.b, "0-2", "--engine", "classic")...)
			if applies && told {
				t.Errorf("the target was sent SETSLOT NODE by %s", o)
			}
			equal(t, "a bump was lost", bumpsLost > 0, applies && name == "lost")
			equal(t, "the slots that lost keys", x.lost(data).String(), "")
			o.exits(0)
			equal(t, "the owner", x.OwnerOf(0), x.b)
			x.RequireIntact(data...)
		})
	}
}

// bumpTogether has two nodes take the same new epoch: each wakes to find the command waiting
// ahead of the other's news.
func bumpTogether(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	var queued sync.WaitGroup
	replies := make([]string, len(servers))
	for _, s := range servers {
		s.Freeze()
	}
	time.Sleep(100 * time.Millisecond) // a signal takes a moment
	for i, s := range servers {
		queued.Go(func() { replies[i], _ = s.Try("CLUSTER", "BUMPEPOCH").Text() })
	}
	time.Sleep(200 * time.Millisecond)
	for _, s := range servers {
		s.Thaw()
	}
	queued.Wait()
	if !strings.HasPrefix(replies[0], "BUMPED") || replies[0] != replies[1] {
		t.Fatalf("want one new epoch, got %q", replies)
	}
}

// remembersJobs reports whether a promoted replica drops open slots of its shard's last atomic job.
func remembersJobs(b testbed.Build) bool { return b.HasAtomic() && !b.IsValkey }

func TestExposureIsRefusedToAUserWhoCannotSeeIt(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slot.Of(5), 50)
	ctl(t, x.reshard(x.b, "0-9")...).exits(0)
	for _, s := range x.Servers {
		s.Do("ACL", "SETUSER", "limited", "on", ">pw", "~*", "+@all")
		if remembersJobs(s.Build) {
			s.Do("ACL", "SETUSER", "limited", "-cluster|migration")
		}
	}
	back := x.reshard(x.a, "5", "--user", "limited", "-a", "pw")
	if remembersJobs(x.a.Build) {
		ctl(t, append(back, "--simulate")...).exits(0, "may have migrated")
		ctl(t, back...).exits(4, "--engine classic")
		back = append(back, "--engine", "classic")
	}
	ctl(t, back...).exits(0)
	equal(t, "the owner", x.OwnerOf(5), x.a)
	x.RequireIntact(data...)
}

func TestExposureCountsOnlyTheLastJob(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slot.Of(2, 12), 50)
	ctl(t, x.reshard(x.b, "0-4")...).exits(0)
	ctl(t, x.reshard(x.b, "10-14")...).exits(0)
	// A slot of more than a second's allowance rules the atomic engine out.
	back := func(slots string) []string { return x.reshard(x.a, slots, "--limit-keys", "40") }
	if remembersJobs(x.a.Build) {
		x.refuses("a failover of "+x.a.Addr(), back("12")...)
	}
	ctl(t, back("2")...).exits(0, "Engine: classic")
	equal(t, "the owner", x.OwnerOf(2), x.a)
	x.RequireIntact(data...)
}
