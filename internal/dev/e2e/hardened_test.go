package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func without(commands ...string) testbed.Shape {
	shape := withReplicas()
	for _, name := range commands {
		shape.Lines = append(shape.Lines, fmt.Sprintf("rename-command %s %s-hidden", name, name))
	}
	return shape
}

func TestHardenedServers(t *testing.T) {
	t.Parallel()
	x := newTrio(t, without("CONFIG", "CLIENT", "MEMORY", "EVAL"))
	data := x.Fill(slotsOfA.Head(10), 10)
	ctl(t, "check", x.Addr()).exits(0, "Not checked", "CONFIG GET")
	once(1, request.moves, func() {
		ctl(t, x.reshard(x.c, "200")...).exits(4, "another run holds the cluster")
		ctl(t, "check", x.Addr()).exits(0, "run-in-progress")
	}).alsoWatching(func(r request) {
		if ms, _ := strconv.Atoi(r.words[min(5, len(r.words)-1)]); r.moves() && time.Duration(ms)*time.Millisecond > time.Second {
			t.Errorf("the source may wait %d ms", ms)
		}
	}).run(t, x.reshard(x.b, "0-4", "--engine", "classic")...).exits(0, "MEMORY USAGE is not available", "CONFIG GET is not available")
	ctl(t, x.reshard(x.c, "5-7")...).exits(0)
	open(x.a, x.b, 8)
	send(x.a, x.b, 8, 3)
	ctl(t, x.fix()...).exits(0)
	ctl(t, "failover", x.Addr(), x.a.ID(), "--yes").exits(0)

	data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(200), Count: 20, Size: 1 << 20}))
	ctl(t, x.reshard(x.c, "200", "--engine", "classic")...).exits(4, "allow MEMORY USAGE")
	x.RequireIntact(data...)
}

func TestAHiddenLimitOnValuesIsTried(t *testing.T) {
	t.Parallel()
	x := newTrio(t, without("CONFIG"))
	data := x.Load(testbed.Strings{Prefix: testbed.Tag(1), Count: 1, Size: 3 << 19})
	x.b.Do("CONFIG-hidden", "SET", "proto-max-bulk-len", "1mb")
	x.refuses("allow CONFIG GET", x.reshard(x.b, "1", "--engine", "classic")...)
	ctl(t, x.reshard(x.c, "1", "--engine", "classic")...).exits(0)
	x.RequireIntact(data)
}

func TestNoWayToSeeOtherRunsIsARefusal(t *testing.T) {
	t.Parallel()
	x := newTrio(t, without("CLIENT", "SUBSCRIBE"))
	ctl(t, x.reshard(x.b, "1")...).exits(4, "CLIENT", "SUBSCRIBE")
}
