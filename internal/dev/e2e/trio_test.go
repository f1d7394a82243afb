package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// trio is the usual small cluster: a and b have a few slots each and c the rest, so that tests
// can keep their keys to a and b, and counting keys by slot is quick.
type trio struct {
	*testbed.Cluster
	t       *testing.T
	a, b, c *testbed.Server
}

// The slots of a and b.
var slotsOfA, slotsOfB = slot.Span(0, 199), slot.Span(200, 399)

// quickFailover is a node timeout that keeps tests short, and that a busy machine still meets.
const quickFailover = 3 * time.Second

func newTrio(t *testing.T, shape testbed.Shape) trio {
	t.Helper()
	if shape.Slots == nil {
		shape.Slots = []slot.Set{slotsOfA, slotsOfB, slot.Span(400, slot.Count-1)}
	}
	c := testbed.Form(t, shape)
	return trio{c, t, c.Servers[0], c.Servers[1], c.Servers[2]}
}

func withReplicas() testbed.Shape {
	return testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}, Replicas: 1}
}

// reshard is the command that moves slots to a server, by way of c.
func (x trio) reshard(to *testbed.Server, slots string, flags ...string) []string {
	return append([]string{"reshard", x.c.Addr(), "--to", to.ID(), "--range", slots, "--yes", "--rescue-dir", x.t.TempDir()}, flags...)
}

func (x trio) fix(flags ...string) []string {
	return append([]string{"fix", x.Addr(), "--yes", "--rescue-dir", x.t.TempDir()}, flags...)
}

// tellsTheSource matches the last step of a classic move from a.
func (x trio) tellsTheSource(r request) bool { return r.addr == x.a.Addr() && r.assignsSlots() }

// open marks a slot as moving, as another tool would.
func open(from, to *testbed.Server, s slot.Slot) {
	to.Do("CLUSTER", "SETSLOT", int(s), "IMPORTING", from.ID())
	from.Do("CLUSTER", "SETSLOT", int(s), "MIGRATING", to.ID())
}

// send moves some of a slot's keys by hand.
func send(from, to *testbed.Server, s slot.Slot, count int, options ...any) {
	keys, _ := from.Try("CLUSTER", "GETKEYSINSLOT", int(s), count).Slice()
	from.Do(slices.Concat([]any{"MIGRATE", to.Host, to.Port, "", 0, 5000}, options, []any{"KEYS"}, keys)...)
}

func stabilise(s slot.Slot, servers ...*testbed.Server) {
	for _, server := range servers {
		server.Do("CLUSTER", "SETSLOT", int(s), "STABLE")
	}
}

// strand leaves some of a slot's keys on a node that does not own it.
func strand(owner, nonOwner *testbed.Server, s slot.Slot, count int, options ...any) {
	open(owner, nonOwner, s)
	send(owner, nonOwner, s, count, options...)
	stabilise(s, owner, nonOwner)
}

// crash kills a primary whose replica has all its writes.
func (x trio) crash(primary *testbed.Server) (replica *testbed.Server) {
	replica = x.ReplicaOf(primary)
	x.Quiesce(primary, replica)
	primary.Kill()
	return replica
}

// restartSlowly restarts a primary with its data, which takes about that long to load.
func (x trio) restartSlowly(s *testbed.Server, loading time.Duration) {
	// A loading server answers clients after each 2 MB.
	const ballast = 300
	x.Load(testbed.Strings{Prefix: testbed.Tag(s.Slots().Ranges()[0].Last), Count: ballast, Size: 100_000})
	s.Do("SAVE")
	s.Lines = []string{fmt.Sprint("key-load-delay ", loading.Microseconds()/s.Try("DBSIZE").Val().(int64))}
	s.Kill()
	s.Launch()
}

func setMaxmemory(s *testbed.Server, room int64) {
	s.Do("CONFIG", "SET", "maxmemory", s.Number("used_memory")+room)
}

// uncover makes every node forget the slot's owner, the owner first so that gossip cannot undo it.
func uncover(x trio, s slot.Slot) {
	x.OwnerOf(s).Do("CLUSTER", "DELSLOTS", int(s))
	for _, server := range x.Running() {
		server.Try("CLUSTER", "DELSLOTS", int(s))
	}
}
