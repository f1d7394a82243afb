package main

import (
	"slices"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

type benchCase struct {
	name  string
	shape testbed.Shape
	data  testbed.Strings
	tools []tool
}

// tool does a case's job, and returns the most memory that it used, if it is a process.
type tool struct {
	name string
	run  func(t testbed.T, c *testbed.Cluster) (peakMemory int64)
}

func cases(t testbed.T) []benchCase {
	r74, r88, v91 := testbed.BuildAt(t, *redis74), testbed.BuildAt(t, *redis88), testbed.BuildAt(t, *valkey91)
	rebalance := func(name, binary string, verb []string, flags ...string) tool {
		return tool{name, func(t testbed.T, c *testbed.Cluster) int64 {
			return runProcess(t, binary, slices.Concat(verb, []string{c.Addr(), "--cluster-use-empty-masters"}, flags)...)
		}}
	}
	own, theirs := []string{"rebalance", "--yes"}, []string{"--cluster", "rebalance"}
	var (
		ctl        = rebalance("ctl", *ctlBinary, own)
		classic    = rebalance("ctl --engine classic", *ctlBinary, own, "--engine", "classic")
		plainCLI   = rebalance("redis-cli", r88.CLI(), theirs)
		tunedCLI   = rebalance("redis-cli, pipeline 1000", r88.CLI(), theirs, "--cluster-pipeline", "1000")
		atomicCLI  = rebalance("valkey-cli, atomic", v91.CLI(), theirs, "--cluster-use-atomic-slot-migration")
		bare       = tool{"bare server commands", bareCommands}
		million    = testbed.Strings{Prefix: "key:", Count: 1_000_000, Size: 100}
		tenMillion = testbed.Strings{Prefix: "key:", Count: 10_000_000, Size: 100}
		large      = testbed.Strings{Prefix: "key:", Count: 100_000, Size: 10_000}
	)
	grow := func(b testbed.Build, added, replicas int) testbed.Shape {
		return testbed.Shape{Config: testbed.Config{Build: b}, Primaries: 3, Empty: added, Replicas: replicas}
	}
	distant := grow(r74, 1, 0)
	distant.Delay = 2 * time.Millisecond

	// Slot 0 is the one that redis-cli takes first.
	hot := testbed.Strings{Prefix: testbed.Tag(0), Count: 1_000_000, Size: 100}
	oneSlot := func(name, binary string, args ...string) tool {
		return tool{name, func(t testbed.T, c *testbed.Cluster) int64 {
			return runProcess(t, binary, append(args, c.Addr(), "--cluster-from", c.Servers[0].ID(), "--cluster-to", c.Servers[3].ID(), "--cluster-yes")...)
		}}
	}
	hotTools := []tool{
		oneSlot("ctl", *ctlBinary, "reshard", "--range", "0"),
		oneSlot(tunedCLI.name, r88.CLI(), "--cluster-slots", "1", "--cluster-pipeline", "1000", "--cluster", "reshard"),
	}
	check := func(name, binary string, args ...string) tool {
		return tool{name, func(t testbed.T, c *testbed.Cluster) int64 { return runProcess(t, binary, append(args, c.Addr())...) }}
	}

	return []benchCase{
		{"Redis 7.4, 1M keys", grow(r74, 1, 0), million, []tool{ctl, plainCLI, tunedCLI}},
		{"Redis 7.4, 1M keys, replicas", grow(r74, 1, 1), million, []tool{ctl, tunedCLI}},
		{"Redis 8.8, 1M keys", grow(r88, 1, 0), million, []tool{ctl, classic, tunedCLI, bare}},
		{"Redis 8.8, 1M keys, replicas", grow(r88, 1, 1), million, []tool{ctl, tunedCLI}},
		{"Valkey 9.1, 1M keys", grow(v91, 1, 0), million, []tool{ctl, classic, atomicCLI, bare}},
		{"Valkey 9.1, 1M keys, replicas", grow(v91, 1, 1), million, []tool{ctl, classic, atomicCLI}},
		{"Redis 7.4, empty", grow(r74, 1, 0), testbed.Strings{}, []tool{ctl, tunedCLI}},
		{"Redis 7.4, 10M keys", grow(r74, 1, 0), tenMillion, []tool{ctl, tunedCLI}},
		{"Redis 8.8, 10M keys", grow(r88, 1, 0), tenMillion, []tool{ctl, tunedCLI}},
		{"Redis 7.4, 100k keys of 10 kB", grow(r74, 1, 0), large, []tool{ctl, tunedCLI}},
		{"Redis 7.4, 1M keys in one slot", grow(r74, 1, 0), hot, hotTools},
		{"Redis 8.8, 1M keys in one slot", grow(r88, 1, 0), hot, hotTools},
		{"Redis 7.4, 1M keys, 3 to 6", grow(r74, 3, 0), million, []tool{ctl, tunedCLI}},
		{"Redis 7.4, 1M keys, 2 ms away", distant, million, []tool{ctl, tunedCLI}},
		{
			"Redis 7.4, check of 60 nodes", testbed.Shape{Config: testbed.Config{Build: r74}, Primaries: 30, Replicas: 1}, million,
			[]tool{check("ctl", *ctlBinary, "check"), check("redis-cli", r88.CLI(), "--cluster", "check")},
		},
	}
}

// bareCommands is the floor for the atomic engine: the same moves with no checks at all.
func bareCommands(t testbed.T, c *testbed.Cluster) int64 {
	const share = slot.Count / 4
	target := c.Servers[3]
	await := func(slots int) {
		for start := time.Now(); target.Slots().Len() < slots; time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatalf("the migration did not end")
			}
		}
	}
	moved := 0
	for _, source := range c.Servers[:3] {
		r := source.Slots().Ranges()[0]
		if moved += r.Len() - share; target.Build.IsValkey {
			source.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", int(r.First)+share, int(r.Last), "NODE", target.ID())
		} else {
			target.Do("CLUSTER", "MIGRATION", "IMPORT", int(r.First)+share, int(r.Last))
			await(moved) // a Redis target takes one job at a time
		}
	}
	await(moved)
	return 0
}
