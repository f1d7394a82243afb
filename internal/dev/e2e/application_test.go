package e2e

import (
	"strconv"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// halfMove leaves a slot of a open, with some of its keys on b.
func (x trio) halfMove(s slot.Slot) {
	x.t.Helper()
	count, err := strconv.Atoi(x.a.Do("CLUSTER", "COUNTKEYSINSLOT", int(s)))
	must(x.t, err)
	open(x.a, x.b, s)
	send(x.a, x.b, s, count/2)
}

func TestFixUnderTheApplication(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	busy := slot.Span(1, 4)
	data := x.Fill(busy, 500)
	app := x.Write(testbed.Workload{Slots: busy, Rate: 2000})

	x.halfMove(1)
	ctl(t, x.fix()...).exits(0)
	equal(t, "the owner after a fix", x.OwnerOf(1), x.b)

	x.halfMove(2)
	resume := app.Pause()
	ctl(t, x.fix("--roll-back")...).exits(0, "is undone")
	resume()
	equal(t, "the owner after a roll-back", x.OwnerOf(2), x.a)
	app.Verify()
	x.RequireIntact(data...)
}

// A client that writes to a key on its way back starts that key afresh, or deletes nothing.
func TestRollBackDoesNotSucceedWithDamage(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slot.Of(1), 2000)
	app := x.Write(testbed.Workload{Slots: slot.Of(1), Rate: 2000})
	x.halfMove(1)
	o := ctl(t, x.fix("--roll-back")...)
	if damage := app.Damage(); len(damage) > 0 {
		t.Logf("%d keys are damaged, such as %s", len(damage), damage[0])
		o.exits(1, "slot 1")
	} else {
		o.exits(0, "is undone")
	}
	x.RequireIntact(data...)
}

func TestRestoreUnderTheApplication(t *testing.T) {
	t.Parallel()
	source, dir := testbed.Form(t, testbed.Shape{Primaries: 2}), t.TempDir()
	data := source.Load(testbed.Strings{Prefix: "restored:", Count: 10_000, Size: 50})
	app := source.Write(testbed.Workload{Seed: 1})
	ctl(t, "backup", source.Addr(), dir).exits(0)
	app.Verify()

	target := testbed.Form(t, testbed.Shape{Primaries: 3, Replicas: 1})
	app = target.Write(testbed.Workload{Seed: 2, Rate: 2000})
	ctl(t, "restore", target.Addr(), dir, "--yes").exits(0)
	app.Verify()
	target.RequireIntact(data)
}

func TestAddNodeAndRebalanceUnderTheApplication(t *testing.T) {
	t.Parallel()
	c := testbed.Form(t, testbed.Shape{Primaries: 3})
	data := c.Load(testbed.Strings{Prefix: "key:", Count: 5000, Size: 50})
	app := c.Write(testbed.Workload{})
	added := c.Add(testbed.Config{})
	ctl(t, "add-node", added.Addr(), c.Addr(), "--rebalance", "--yes").exits(0)
	equal(t, "the new primary's share", added.Slots().Len(), slot.Count/4)
	app.Verify()
	c.RequireIntact(data)
}
