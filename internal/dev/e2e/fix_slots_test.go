package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

func TestFixOpenSlotsInEveryState(t *testing.T) {
	t.Parallel()
	// c gets few slots too, since some states put keys on it.
	x := newTrio(t, testbed.Shape{Slots: []slot.Set{slotsOfA, slotsOfB, slot.Of(400), slot.Span(401, slot.Count-1)}})
	type state struct {
		name    string
		arrange func(s slot.Slot)
		owner   *testbed.Server
	}
	var states []state
	for _, migrating := range []bool{true, false} {
		for _, importing := range []bool{true, false} {
			for _, moved := range []int{0, 3, 8, 10} {
				for _, third := range []string{"no", "marked", "holding", "marked and holding"} {
					owner := x.a
					if migrating || (importing && moved > 0) {
						owner = x.b
					} else if third == "marked and holding" {
						owner = x.c
					}
					states = append(states, state{fmt.Sprintf("migrating %v, importing %v, %d moved, third node %s", migrating, importing, moved, third), func(s slot.Slot) {
						if strings.Contains(third, "holding") {
							strand(x.a, x.c, s, 2)
						}
						if open(x.a, x.b, s); moved > 0 {
							send(x.a, x.b, s, moved)
						}
						if !migrating {
							stabilise(s, x.a)
						}
						if !importing {
							stabilise(s, x.b)
						}
						if strings.Contains(third, "marked") {
							x.c.Do("CLUSTER", "SETSLOT", int(s), "IMPORTING", x.a.ID())
						}
					}, owner})
				}
			}
		}
	}
	var data []testbed.Strings
	for i, st := range states {
		data = append(data, x.Fill(slot.Of(slot.Slot(i)), 10)...)
		st.arrange(slot.Slot(i))
	}
	ctl(t, "check", x.Addr()).exits(1, "open-slot", "stranded-keys")
	readOnly(t).run(t, x.fix("--simulate")...).exits(0, "finish moving")
	ctl(t, "fix", x.Addr()).exits(4, "--yes")
	ctl(t, x.fix()...).exits(0)
	x.RequireIntact(data...)
	for i, st := range states {
		equal(t, "the owner after "+st.name, x.OwnerOf(slot.Slot(i)).Addr(), st.owner.Addr())
	}
	ctl(t, x.fix()...).exits(0, "Nothing to fix")
}

func TestFixHalfFinalisedSlots(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slot.Of(1, 2), 10)
	for s, told := range map[slot.Slot]*testbed.Server{1: x.a, 2: x.b} {
		open(x.a, x.b, s)
		send(x.a, x.b, s, 10)
		told.Do("CLUSTER", "SETSLOT", int(s), "NODE", x.b.ID())
	}
	ctl(t, x.fix()...).exits(0)
	x.RequireIntact(data...)
	equal(t, "the slots of b", x.b.Slots().String(), "1-2,200-399")
}

func TestFixKeepsAHalfMovedSlotReadable(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	d := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 20_000, Size: 10})
	open(x.a, x.b, 1)
	send(x.a, x.b, 1, 12_000) // past half, where redis-cli's fix hands the slot over first
	client, looks := x.Client(0, time.Minute), 0
	watching(func(r request) {
		for i := 0; i < 2 && !r.reads(); i++ {
			looks++
			if value, _ := client.Do("GET", d.Key(looks*7919%d.Count)); value != d.Value(looks*7919%d.Count) {
				t.Errorf("a key was unreadable before %.60q", r.words)
			}
		}
	}).run(t, x.fix()...).exits(0)
	equal(t, "keys were read meanwhile", looks > 0, true)
	x.RequireIntact(d)
}

func TestFixAThousandOpenSlots(t *testing.T) {
	t.Parallel()
	var shape testbed.Shape
	for i := range slot.Slot(10) {
		shape.Slots = append(shape.Slots, slot.Span(i*101, i*101+100))
	}
	shape.Slots = append(shape.Slots, slot.Span(1010, slot.Count-1))
	x := newTrio(t, shape)
	var data []testbed.Strings
	for i, from := range x.Servers[:10] {
		slots, to := shape.Slots[i].Head(100), x.Servers[(i+1)%10]
		data = append(data, x.Fill(slots, 40)...)
		fromID, toID := from.ID(), to.ID()
		var importing, migrating, sends [][]any
		for j, s := range slots.List() {
			importing = append(importing, []any{"CLUSTER", "SETSLOT", int(s), "IMPORTING", fromID})
			migrating = append(migrating, []any{"CLUSTER", "SETSLOT", int(s), "MIGRATING", toID})
			sends = append(sends, []any{"MIGRATE", to.Host, to.Port, data[i*100+j].Key(0), 0, 5000})
		}
		to.Pipe(importing)
		from.Pipe(append(migrating, sends...))
	}
	ctl(t, x.fix()...).exits(0, "1,000 slots")
	x.RequireIntact(data...)
}

func TestFixDuplicateKeys(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	const halfMoved, stranded = 1, 2
	stale := map[string]string{}
	for _, s := range []slot.Slot{halfMoved, stranded} {
		x.a.Do("SET", testbed.Tag(s)+"differs\xff", "stale", "EX", 5000)
		x.a.Do("SET", testbed.Tag(s)+"equal", "same")
		for i := range 600 { // large enough that each server dumps it in its own order
			x.a.Do("HSET", testbed.Tag(s)+"hash", fmt.Sprint("field", i), strings.Repeat("v", i))
		}
		open(x.a, x.b, s)
		send(x.a, x.b, s, 3, "COPY")
		x.a.Do("SET", testbed.Tag(s)+"differs\xff", "live")
		stale[testbed.Tag(s)+"differs\xff"] = "stale"
	}
	stabilise(stranded, x.a, x.b)

	ctl(t, x.fix("--rescue-dir", filepath.Join(t.TempDir(), "missing"))...).exits(1, "--rescue-dir")
	doc := ctl(t, x.fix("--json")...).exits(0).json()
	x.RequireWhole()
	for key := range stale {
		equal(t, "the value that wins", x.OwnerOf(slot.ForKey(key)).Do("GET", key), "live")
	}

	spare := testbed.Start(t, testbed.Config{Standalone: true})
	for _, rescued := range doc.Rescued {
		info, err := os.Stat(rescued.File)
		must(t, err)
		equal(t, "the file's mode", info.Mode().Perm(), 0o600)
		shell(t, t.TempDir(), fmt.Sprintf("%s -p %d --pipe < %s", spare.Build.CLI(), spare.Port, text.Shell(rescued.File))).exits(0, "errors: 0")
	}
	equal(t, "the keys saved", spare.Do("DBSIZE"), "2")
	for key, value := range stale {
		equal(t, "the saved value", spare.Do("GET", key), value)
		equal(t, "it expires", spare.Do("TTL", key) != "-1", true)
	}
}

func TestFixUncoveredSlots(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Slots: []slot.Set{slotsOfA, slotsOfB, slot.Of(400), slot.Span(401, slot.Count-1)}})
	const keysOnOwner, keysElsewhere, keysOnTwoImporters, empty = 10, 20, 30, 300
	data := x.Fill(slot.Of(keysOnOwner, keysElsewhere, keysOnTwoImporters), 10)
	strand(x.a, x.c, keysElsewhere, 10)
	strand(x.a, x.b, keysOnTwoImporters, 7)
	strand(x.a, x.c, keysOnTwoImporters, 3)
	for _, s := range []slot.Slot{keysOnOwner, keysElsewhere, keysOnTwoImporters, empty} {
		uncover(x, s)
	}
	x.b.Do("CLUSTER", "SETSLOT", keysOnTwoImporters, "IMPORTING", x.Servers[3].ID())
	x.c.Do("CLUSTER", "SETSLOT", keysOnTwoImporters, "IMPORTING", x.Servers[3].ID())

	ctl(t, "check", x.Addr()).exits(1, "uncovered-slot", "10,20,30,300", "cluster-down")
	ctl(t, x.fix()...).exits(0)
	x.RequireIntact(data...)
	for s, owner := range map[slot.Slot]*testbed.Server{keysOnOwner: x.a, keysElsewhere: x.c, keysOnTwoImporters: x.b, empty: x.b} {
		equal(t, fmt.Sprint("the owner of slot ", s), x.OwnerOf(s).Addr(), owner.Addr())
	}
}

func TestFixViewsThatDisagree(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(5), 10)
	// b has the higher epoch, so gossip from a cannot put c right.
	x.c.Do("CLUSTER", "SETSLOT", 5, "NODE", x.b.ID())
	if x.c.Build.AtLeast(7, 0) { // newer servers do heal that, once they hear that b makes no such claim
		ctl(t, "check", x.Addr(), "--wait", "30s")
	} else {
		ctl(t, "check", x.Addr()).exits(1, "views-disagree", x.c.Addr()+" lists "+x.b.Addr())
	}
	ctl(t, x.fix()...).exits(0)
	x.RequireIntact(data...)
	equal(t, "the owner", x.OwnerOf(5), x.a)
}

func TestFixADoublyOwnedSlot(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(5), 10)
	// Two claims last only while the nodes are out of touch. That of b has the higher epoch.
	moveToNewAddresses(x.Cluster)
	x.b.Pipe([][]any{{"CLUSTER", "DELSLOTS", 5}, {"CLUSTER", "ADDSLOTS", 5}})
	all := strings.Join(x.Addrs(), ",")
	equal(t, "the slots", finding(t, all, health.DoubleOwner).Slots.String(), "5")
	ctl(t, "fix", all, "--yes").exits(0)
	equal(t, "the owner", x.OwnerOf(5), x.b)
	x.RequireIntact(data...)
}

func TestFixAfterAFailoverInTheMiddleOfAMove(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"source fails over", "target fails over", "source crashes", "target crashes"} {
		parallel(t, name, func(t *testing.T) {
			x := newTrio(t, withReplicas())
			data := x.Fill(slot.Of(1), 100)
			open(x.a, x.b, 1)
			send(x.a, x.b, 1, 40)
			victim := x.a
			if strings.HasPrefix(name, "target") {
				victim = x.b
			}
			if strings.HasSuffix(name, "crashes") {
				testbed.Until(t, "the replica is elected", x.crash(victim).IsPrimary)
				o := ctl(t, "fix", x.c.Addr(), "--yes")
				if victim == x.b && x.b.Build.IsValkey { // it has the slot's mark on disk
					o.exits(1, "the slots have moved, but "+victim.Addr()+" died while importing them")
				} else {
					o.failsOnlyForADeadPrimary()
				}
			} else {
				x.FailOver(x.ReplicaOf(victim))
				ctl(t, "fix", x.c.Addr(), "--yes").exits(0)
			}
			x.Settle()
			x.RequireIntact(data...)
		})
	}
}

func TestFixWhenTheTargetIsFull(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	d := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 1000, Size: 10_000})
	open(x.a, x.b, 1)
	send(x.a, x.b, 1, 200)
	setMaxmemory(x.b, 1<<20)
	ctl(t, x.reshard(x.b, "1")...).exits(4, "no room")
	ctl(t, x.fix()...).exits(4, "no room", "--roll-back")
	equal(t, "readable keys", len(x.Readable(d)), d.Count)
	ctl(t, x.fix("--roll-back")...).exits(0, "is undone")
	equal(t, "the owner", x.OwnerOf(1), x.a)
	x.RequireIntact(d)
}
