package e2e

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// fleet is servers on several hosts, of which ensure is given a list.
type fleet struct {
	*testbed.Cluster
	t      *testing.T
	random *rand.Rand // nil if ctl is never killed
	kills  int
}

func (f *fleet) start(hosts ...string) (servers []*testbed.Server) {
	for _, host := range hosts {
		servers = append(servers, f.Add(testbed.Config{NodeTimeout: quickFailover, Host: host}))
	}
	return servers
}

func ensureArgs(servers []*testbed.Server, flags ...string) []string {
	args := []string{"ensure", "--yes"}
	for _, s := range servers {
		args = append(args, s.Addr())
	}
	return append(args, flags...)
}

// ensure runs the command to its end, after killing it a few times at random writes, and checks the shape.
func (f *fleet) ensure(servers []*testbed.Server, replicas int) {
	f.t.Helper()
	args := ensureArgs(servers, "--replicas", strconv.Itoa(replicas), "--prune")
	readOnly(f.t).run(f.t, append(args, "--simulate", "--exit-code")...).exits(1)
	for attempt := 0; f.random != nil && attempt < 4; attempt++ {
		how := []fate{loseRequest, loseReply}[f.random.IntN(2)]
		w := killedAt(1+f.random.IntN(4<<(2*attempt)), how, func(r request) bool { return !r.reads() }).mayMiss()
		if w.run(f.t, args...); w.fired() {
			f.kills++
		}
	}
	ctl(f.t, args...).exits(0, "as listed")
	for _, s := range f.Running() {
		if !slices.Contains(servers, s) {
			equal(f.t, "the members that a removed node knows", len(s.View().Members), 1)
			s.Kill()
		}
	}
	f.Settle()
	shards := len(servers) / (replicas + 1)
	equal(f.t, "members", len(servers[0].View().Members), len(servers))
	equal(f.t, "primaries", len(f.Primaries()), shards)
	for _, primary := range f.Primaries() {
		equal(f.t, "a share is even", primary.Slots().Len()-slot.Count/shards <= 1 && primary.Slots().Len() >= slot.Count/shards, true)
		equal(f.t, "replicas in sync", primary.Number("connected_slaves"), int64(replicas))
		if replicas > 0 {
			equal(f.t, "a replica is on its primary's host", f.ReplicaOf(primary).Host == primary.Host, false)
		}
	}
	readOnly(f.t).run(f.t, append(args, "--simulate", "--exit-code")...).exits(0, "Nothing to do")
}

func TestEnsureAloneRunsAClustersLife(t *testing.T) {
	t.Parallel()
	for name, random := range map[string]*rand.Rand{"undisturbed": nil, "killed": rand.New(rand.NewPCG(1, 1))} {
		parallel(t, name, func(t *testing.T) {
			f := &fleet{Cluster: testbed.StartAll(t, testbed.Config{}, 0), t: t, random: random}
			three := f.start(threeHosts...)
			f.ensure(three, 1)
			data := f.Load(testbed.Strings{Prefix: "key", Count: 3000, Size: 20})
			app := f.Write(testbed.Workload{})
			five := slices.Concat(three, f.start("127.0.0.5", "127.0.0.5", "127.0.0.6", "127.0.0.6"))
			f.ensure(five, 1)

			// A crash loses the writes that a replica has yet to get, with or without ctl.
			app.Verify()
			lost := func(s *testbed.Server) bool { return s.Host == "127.0.0.3" }
			for _, s := range five {
				if lost(s) && s.IsPrimary() {
					f.Quiesce(s, f.ReplicaOf(s))
				}
				if lost(s) {
					s.Kill()
				}
			}
			f.AwaitRoles(5)
			five = append(slices.DeleteFunc(five, lost), f.start("127.0.0.7", "127.0.0.7")...)
			app = f.Write(testbed.Workload{Seed: 1})
			f.ensure(five, 1)
			f.ensure(five[4:], 1)
			app.Verify()
			f.RequireIntact(data)
			equal(t, "ctl was killed in each stage", random == nil || f.kills >= 4, true)
		})
	}
}

func TestEnsureChangesTheNumberOfReplicas(t *testing.T) {
	t.Parallel()
	f := &fleet{Cluster: testbed.StartAll(t, testbed.Config{}, 0), t: t}
	servers := f.start("127.0.0.2", "127.0.0.3", "127.0.0.2", "127.0.0.3")
	f.ensure(servers, 1)
	data := f.Load(testbed.Strings{Prefix: "key", Count: 1000, Size: 20})
	readOnly(t).run(t, ensureArgs(servers)...).exits(2, "--replicas")
	readOnly(t).run(t, ensureArgs(servers[:1], "--prune")...).exits(2, "--replicas")
	f.ensure(servers, 0)
	f.ensure(servers, 1)
	f.RequireIntact(data)
}

func TestEnsureTakesNoRisks(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slotsOfA.Head(5), 10)
	members := slices.Clone(x.Servers)
	flags := []string{"--replicas", "1", "--prune"}
	other := testbed.Form(t, testbed.Shape{Primaries: 2})
	readOnly(t).run(t, ensureArgs(slices.Concat(members, other.Servers), flags...)...).exits(4, "another cluster")
	full := testbed.Form(t, testbed.Shape{Primaries: 1})
	full.Load(testbed.Strings{Prefix: "key", Count: 5, Size: 5})
	readOnly(t).run(t, ensureArgs(slices.Concat(members, full.Servers), flags...)...).exits(4, "5 keys")

	args := ensureArgs([]*testbed.Server{x.a, x.ReplicaOf(x.a), x.c, x.ReplicaOf(x.c)}, "--replicas", "1", "--weight", x.ReplicaOf(x.c).Addr()+"=40")
	ctl(t, args...).exits(0, "not listed", x.b.Addr())
	equal(t, "members", len(x.a.View().Members), len(members))
	equal(t, "the weighted shard's slots", x.c.Slots().Len(), slot.Count*40/42+1)
	x.FailOver(x.ReplicaOf(x.c))
	x.Settle()
	readOnly(t).run(t, append(args, "--simulate", "--exit-code")...).exits(0)
	x.RequireIntact(data...)

	gone := []*testbed.Server{x.ReplicaOf(x.b), x.b}
	for _, s := range gone {
		s.Kill()
	}
	readOnly(t).run(t, ensureArgs(members, flags...)...).exits(3, "leave out")
	readOnly(t).run(t, ensureArgs(slices.DeleteFunc(members, func(s *testbed.Server) bool { return slices.Contains(gone, s) }), flags...)...).exits(4, x.b.Addr())
}

func TestEnsureAsksOnce(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	data := x.Fill(slotsOfA.Head(5), 10)
	staying := []*testbed.Server{x.ReplicaOf(x.b), x.c, x.ReplicaOf(x.c), x.Add(x.a.Config)}
	args := slices.DeleteFunc(ensureArgs(staying, "--replicas", "1", "--prune"), func(word string) bool { return word == "--yes" })
	p := atPrompt(t, args...)
	_, err := p.keyboard.WriteString("yes\n")
	must(t, err)
	later(t, time.Minute, func() { _ = p.Process.Kill() }) // should it ask again
	p.wait().exits(0, "2 primaries and 2 replicas", "slots to move", "promote", "reset "+x.a.Addr())
	equal(t, "questions", strings.Count(p.screen(), "Go ahead?"), 1)
	x.a.Kill()
	equal(t, "readable keys", len(x.Missing(data...).List()), 0)
}

func TestEnsureReplacesAPrimaryOnlyWithAWholeCopy(t *testing.T) {
	t.Parallel()
	for _, ignores := range []string{"yes", "no"} {
		parallel(t, "replica-ignore-maxmemory "+ignores, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{})
			data := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 1000, Size: 5000})
			small := x.Add(testbed.Config{Lines: []string{"maxmemory 4mb", "maxmemory-policy allkeys-lru", "replica-ignore-maxmemory " + ignores}})
			ctl(t, ensureArgs([]*testbed.Server{small, x.b, x.c}, "--prune")...).exits(1, small.Addr(), "maxmemory")
			equal(t, "the owner", x.OwnerOf(1), x.a)
			equal(t, "its keys", x.a.Do("DBSIZE"), strconv.Itoa(data.Count))
			ctl(t, "failover", x.Addr(), small.Addr(), "--yes").exits(4, "maxmemory")
			equal(t, "the owner after a failover was asked for", x.OwnerOf(1), x.a)
		})
	}
}
