package main

import (
	"regexp"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// benchCase is one cluster and its data.
type benchCase struct {
	name     string
	shape    testbed.Shape
	data     []family
	contests []contest
	// incoming is data that the tools load into the cluster, from the source.
	incoming []family
	source   *source
	readOnly bool // its tools change nothing, so it needs no restart between them
}

// contest is tools that do the same job, ctl first.
type contest struct {
	suffix string // of the case's name
	tools  []tool
}

type tool struct {
	name string
	run  func(t testbed.T, c *testbed.Cluster) cost
}

// ownName is the tool that the others' times are divided by.
const ownName = "ctl"

func (c benchCase) keeping(wanted *regexp.Regexp) benchCase {
	var kept []contest
	for _, x := range c.contests {
		if x.tools = slices.DeleteFunc(slices.Clone(x.tools), func(t tool) bool { return !wanted.MatchString(t.name) }); len(x.tools) > 0 {
			kept = append(kept, x)
		}
	}
	c.contests = kept
	return c
}

// process is a tool that takes the cluster's address after its verb.
func process(name, binary string, verb []string, flags ...string) tool {
	return tool{name, func(t testbed.T, c *testbed.Cluster) cost {
		return runProcess(t, binary, slices.Concat(verb, []string{c.Addr()}, flags)...)
	}}
}

func cases(t testbed.T) []benchCase {
	r74, r88, v91 := testbed.BuildAt(t, *redis74), testbed.BuildAt(t, *redis88), testbed.BuildAt(t, *valkey91)
	rebalance := func(name, binary string, verb []string, flags ...string) tool {
		return process(name, binary, verb, append(flags, "--cluster-use-empty-masters")...)
	}
	own, theirs := []string{"rebalance", "--yes"}, []string{"--cluster", "rebalance"}
	var (
		ctl        = rebalance(ownName, *ctlBinary, own)
		gentle     = rebalance("ctl --max-stall 1ms", *ctlBinary, own, "--max-stall", "1ms")
		classic    = rebalance("ctl --engine classic", *ctlBinary, own, "--engine", "classic")
		plainCLI   = rebalance("redis-cli", r88.CLI(), theirs)
		tunedCLI   = rebalance("redis-cli, pipeline 1000", r88.CLI(), theirs, "--cluster-pipeline", "1000")
		atomicCLI  = rebalance("valkey-cli, atomic", v91.CLI(), theirs, "--cluster-use-atomic-slot-migration")
		bare       = tool{"bare mover", bareMover}
		bareAtomic = tool{"bare server commands", bareCommands}
		million    = plain("key:", 1_000_000, 100)
		tenMillion = plain("key:", 10_000_000, 100)
	)
	grow := func(b testbed.Build, added, replicas int) testbed.Shape {
		return testbed.Shape{Config: testbed.Config{Build: b}, Primaries: 3, Empty: added, Replicas: replicas}
	}
	distant := grow(r74, 1, 0)
	distant.Delay = 2 * time.Millisecond

	// Slot 0 is the one that redis-cli takes first.
	first := testbed.Tag(0)
	hot := plain(first, 1_000_000, 100)
	oneSlot := func(name, binary string, args ...string) tool {
		return tool{name, func(t testbed.T, c *testbed.Cluster) cost {
			return runProcess(t, binary, append(args, c.Addr(), "--cluster-from", c.Servers[0].ID(), "--cluster-to", c.Servers[3].ID(), "--cluster-yes")...)
		}}
	}
	slotTools := []tool{
		oneSlot(ownName, *ctlBinary, "reshard", "--range", "0"),
		oneSlot(tunedCLI.name, r88.CLI(), "--cluster-slots", "1", "--cluster-pipeline", "1000", "--cluster", "reshard"),
	}
	move := func(name string, shape testbed.Shape, data []family, tools ...tool) benchCase {
		return benchCase{name: name, shape: shape, data: data, contests: []contest{{tools: tools}}}
	}
	commands := func(name string, primaries int) benchCase {
		shape := testbed.Shape{Config: testbed.Config{Build: r74}, Primaries: primaries, Replicas: 1}
		return benchCase{name: name, shape: shape, data: million, contests: otherCommands(r88.CLI()), readOnly: true}
	}
	distantCheck := commands("Redis 7.4, 60 nodes, 1 ms away", 30)
	distantCheck.shape.Delay, distantCheck.contests = time.Millisecond, distantCheck.contests[:1]

	return []benchCase{
		move("Redis 7.4, 10M keys", grow(r74, 1, 0), tenMillion, ctl, tunedCLI, bare),
		move("Redis 7.4, mixed set", grow(r74, 1, 0), mixed(), ctl, tunedCLI),
		move("Redis 7.4, 1M keys", grow(r74, 1, 0), million, ctl, gentle, plainCLI, tunedCLI, bare),
		move("Redis 7.4, 1M keys in one slot", grow(r74, 1, 0), hot, slotTools...),
		move("Redis 7.4, hash of 5M members", grow(r74, 1, 0), []family{bigKey(hash, first, 5_000_000)}, slotTools...),
		move("Redis 7.4, sorted set of 5M members", grow(r74, 1, 0), []family{bigKey(sortedSet, first, 5_000_000)}, slotTools...),
		move("Valkey 9.1, 10M keys", grow(v91, 1, 0), tenMillion, ctl, atomicCLI),
		move("Redis 7.4, 1M keys, replicas", grow(r74, 1, 1), million, ctl, tunedCLI),
		move("Redis 8.8, 1M keys", grow(r88, 1, 0), million, ctl, classic, tunedCLI, bareAtomic),
		move("Redis 8.8, 1M keys, replicas", grow(r88, 1, 1), million, ctl, tunedCLI),
		move("Valkey 9.1, 1M keys", grow(v91, 1, 0), million, ctl, classic, atomicCLI, bareAtomic),
		move("Valkey 9.1, 1M keys, replicas", grow(v91, 1, 1), million, ctl, classic, atomicCLI),
		move("Redis 7.4, empty", grow(r74, 1, 0), nil, ctl, tunedCLI),
		move("Redis 8.8, 10M keys", grow(r88, 1, 0), tenMillion, ctl, tunedCLI),
		move("Redis 7.4, 100k keys of 10 kB", grow(r74, 1, 0), plain("key:", 100_000, 10_000), ctl, tunedCLI),
		move("Redis 8.8, 1M keys in one slot", grow(r88, 1, 0), hot, slotTools...),
		move("Redis 7.4, 1M keys, 3 to 6", grow(r74, 3, 0), million, ctl, tunedCLI),
		move("Redis 7.4, 1M keys, 2 ms away", distant, million, ctl, tunedCLI),
		loading("Redis 7.4, loading 1M keys", grow(r74, 0, 0), million, r88.CLI()),
		loading("Redis 7.4, loading 10M keys", grow(r74, 0, 0), tenMillion, r88.CLI()),
		commands("Redis 7.4, 6 nodes", 3),
		commands("Redis 7.4, 60 nodes", 30),
		distantCheck,
	}
}

// otherCommands is the commands that move nothing, beside redis-cli's where it has one.
func otherCommands(cli string) []contest {
	own := func(verb ...string) tool { return process(ownName, *ctlBinary, verb) }
	theirs := func(verb string) tool { return process("redis-cli", cli, []string{"--cluster", verb}) }
	backup := func(name, binary string, verb ...string) tool {
		return tool{name, func(t testbed.T, c *testbed.Cluster) cost {
			return process(name, binary, verb, t.TempDir()).run(t, c)
		}}
	}
	return []contest{
		{", check", []tool{own("check"), theirs("check")}},
		{", info", []tool{own("info"), theirs("info")}},
		{", slots", []tool{own("slots")}},
		{", fix with nothing to do", []tool{own("fix", "--yes"), theirs("fix")}},
		{", backup", []tool{backup(ownName, *ctlBinary, "backup", "--yes"), backup("redis-cli", cli, "--cluster", "backup")}},
	}
}
