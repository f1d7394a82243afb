package e2e

import (
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestPreflight(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data := x.Fill(slotsOfA.Head(20), 5)
	classic := x.reshard(x.b, "0-4", "--engine", "classic")

	if x.a.Build.AtLeast(7, 0) {
		x.a.Do("FUNCTION", "LOAD", library)
		readOnly(t).run(t, append(classic, "--simulate")...).exits(4, "function libraries differ")
		x.a.Do("FUNCTION", "FLUSH")
	}

	x.b.Do("ACL", "SETUSER", "default", "-restore-asking")
	ctl(t, classic...).exits(4, "cannot send keys", "NOPERM")
	x.b.Do("ACL", "SETUSER", "default", "+@all")

	open(x.a, x.c, 10)
	ctl(t, classic...).exits(4, "slot 10", "ctl fix")
	stabilise(10, x.a, x.c)

	strand(x.a, x.b, 3, 2, "COPY")
	ctl(t, classic...).exits(4, "clients cannot reach", "ctl fix")
	ctl(t, x.fix()...).exits(0)
	equal(t, "slots after the refusals", x.a.Slots().Len(), 200)

	x.ReplicaOf(x.c).Kill()
	ctl(t, classic...).exits(0)
	replica := x.ReplicaOf(x.b)
	replica.Kill()
	ctl(t, x.reshard(x.b, "5")...).exits(4, replica.Addr())
	x.RequireIntact(data...)
}

const library = "#!lua name=lib\nredis.register_function('hello', function() return 1 end)"

func TestTargetNeedsTheSourcesDatabases(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	source, key := testbed.Start(t, testbed.Config{Standalone: true}), testbed.Tag(2)
	second := source.NewClient(2, time.Minute)
	must(t, second.Set(t.Context(), key, "v", 0).Err())
	ctl(t, "import", x.Addr(), "--from", source.Addr(), "--move", "--yes").exits(1, "database 2")
	equal(t, "the key landed in database 0", x.a.Do("EXISTS", key), "0")
	equal(t, "the source's value", second.Get(t.Context(), key).Val(), "v")

	if x.a.Build.AtLeast(9, 0) { // only there can a member have a second database
		x.a.Kill()
		x.a.Lines = []string{"cluster-databases 4"}
		x.a.Start()
		x.Settle()
		must(t, x.a.NewClient(2, time.Minute).Set(t.Context(), testbed.Tag(1), "v", 0).Err())
		readOnly(t).run(t, x.reshard(x.b, "1")...).exits(4, "database 2")
	}
}

func TestBigKeys(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 2)
	// One huge field among many small ones, in a slot too large to list, is the hardest kind to notice.
	data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(199) + "crowd", Count: 6000, Size: 5}))
	big, value := testbed.Tag(199)+"big\n", testbed.Strings{Size: 3 << 20}.Value(0)
	for i := range 300 {
		x.a.Do("HSET", big, i, "small")
	}
	x.a.Do("HSET", big, "huge", value)
	x.b.Do("CONFIG", "SET", "proto-max-bulk-len", "2mb")

	// The field is too big for a piece as well, which shows only when it is read.
	ctl(t, x.reshard(x.b, "199", "--engine", "classic")...).exits(map[bool]int{true: 4, false: 1}[x.a.Build.IsValkey], "slot 199", "proto-max-bulk-len")
	x.b.Do("ACL", "SETUSER", "default", "-rename")
	ctl(t, x.reshard(x.b, "190-199", "--engine", "classic")...).exits(4, `big\n"`, "slot 199", "proto-max-bulk-len")
	ctl(t, "reshard", x.Addr(), "--from", x.a.ID(), "--to", x.b.ID(), "--slots", "10", "--engine", "classic", "--yes").exits(0, "Slot 199 stays")
	equal(t, "the slots left", x.a.Slots().String(), "0-188,199")
	x.RequireIntact(data...)

	// Another tool may have opened the slot already.
	open(x.a, x.b, 199)
	x.a.Do("MIGRATE", x.b.Host, x.b.Port, data[199].Key(0), 0, 5000)
	ctl(t, x.fix()...).exits(4, "proto-max-bulk-len", "--roll-back")
	ctl(t, x.fix("--roll-back")...).exits(0, "is undone")
	equal(t, "the owner after fix", x.OwnerOf(199), x.a)

	x.b.Do("CONFIG", "SET", "proto-max-bulk-len", "512mb")
	x.c.Do("CONFIG", "SET", "cluster-node-timeout", 150)
	ctl(t, x.reshard(x.b, "199", "--engine", "classic")...).exits(4, "cluster-node-timeout")
	ctl(t, "set-timeout", x.Addr(), "15s", "--yes").exits(0)
	ctl(t, x.reshard(x.b, "199", "--engine", "classic", "--timeout", "1")...).exits(0)
	equal(t, "the big field", x.b.Do("HGET", big, "huge") == value, true)
	x.RequireIntact(data...)
}
