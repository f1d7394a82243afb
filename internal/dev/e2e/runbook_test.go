package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// runbookScript is the shell blocks under one heading of the runbooks.
func runbookScripts(t *testing.T) map[string]string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/runbooks.md")
	must(t, err)
	scripts := map[string]string{}
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(body, -1) {
			scripts[heading] += block[1]
		}
	}
	return scripts
}

// situation sets up what a runbook is for. run runs its commands with the given variables.
type situation func(x trio, data []testbed.Strings, run func(env ...string) outcome)

var threeHosts = []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.3", "127.0.0.4", "127.0.0.2"}

var situations = map[string]situation{
	"Add capacity": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		primary, replica := x.Add(x.a.Config), x.Add(x.b.Config)
		run("NODES=" + strings.Join(x.Addrs(), " "))
		if !primary.IsPrimary() {
			primary, replica = replica, primary
		}
		equal(x.t, "its slots", primary.Slots().Len(), 4096)
		equal(x.t, "its replica", x.ReplicaOf(primary), replica)
		x.RequireIntact(data...)
	},
	"Replace a host, or shrink": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		old := []*testbed.Server{x.a, x.ReplicaOf(x.c)}
		x.Add(testbed.Config{Host: "127.0.0.5"})
		x.Add(testbed.Config{Host: "127.0.0.5"})
		staying := slices.DeleteFunc(x.Addrs(), func(addr string) bool { return addr == old[0].Addr() || addr == old[1].Addr() })
		run("NODES=" + strings.Join(staying, " "))
		for _, s := range old {
			s.Kill()
		}
		x.RequireIntact(data...)
	},
	"Keep the shape in a file": func(x trio, _ []testbed.Strings, run func(...string) outcome) {
		run("NODES="+strings.Join(x.Addrs(), " ")).exits(0, "Nothing to do")
	},
	"Retire a node": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		run("OLD=" + x.a.Addr())
		x.a.Kill()
		x.RequireIntact(data...)
	},
	"Mixed hardware": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		for _, s := range x.Servers {
			s.Do("CONFIG", "SET", "maxmemory", map[bool]string{true: "2gb", false: "1gb"}[s == x.c])
		}
		run("BIG="+x.c.Addr(), "NODES="+strings.Join(x.Addrs(), " ")).exits(0, "Nothing to move")
		equal(x.t, "its slots", x.c.Slots().Len(), 8192)
		x.RequireIntact(data...)
	},
	"A hot or oversized slot": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(7), Count: 500, Size: 1000}))
		run("ROOMY=" + x.b.Addr())
		equal(x.t, "the slot's owner", x.OwnerOf(7), x.b)
		x.RequireIntact(data...)
	},
	"A key too big to move": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(7), Count: 1, Size: 3 << 20}))
		x.b.Do("CONFIG", "SET", "proto-max-bulk-len", "1mb")
		run("ROOMY="+x.b.Addr(), "SLOT=7")
		equal(x.t, "the slot's owner", x.OwnerOf(7), x.b)
		x.RequireIntact(data...)
	},
	"An interrupted move": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		killedAt(5, loseReply, request.moves).run(x.t, x.reshard(x.b, "0-19", "--engine", "classic")...)
		run().exits(0, "open-slot")
		x.RequireIntact(data...)
	},
	"A lost shard": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		data = append(data, x.Fill(slot.Of(201), 10)...)
		x.crash(x.a)
		x.crash(x.b) // which leaves no majority to elect anyone
		run().exits(0, "without an election")
		x.RequireIntact(data...)
	},
	"Give up a shard's keys": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		x.ReplicaOf(x.b).Kill()
		x.b.Kill()
		run().exits(0, "LOSING")
		x.RequireIntact(data...)
	},
	"Host maintenance": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		run("HOST="+x.a.Host).exits(0, "no primary with slots is left")
		ctl(x.t, "check", x.Addr(), "--strict").exits(0)
		x.RequireIntact(data...)
	},
	"Upgrade or restart every node": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		r := newRestarter(x.t, x.Cluster)
		r.during(func() outcome { return run("RESTART=" + r.command()) }).exits(0, "restarted 6 nodes")
		r.requireRolled(3)
		x.RequireIntact(data...)
	},
	"All addresses changed": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		moveToNewAddresses(x.Cluster)
		run("ALL=" + strings.Join(x.Addrs(), ","))
		x.RequireIntact(data...)
	},
	"Back up and restore": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		fresh := testbed.Form(x.t, testbed.Shape{Primaries: 2})
		if x.a.Build.AtLeast(7, 0) {
			ctl(x.t, "call", x.Addr(), "--only-primaries", "--yes", "FUNCTION", "LOAD", library).exits(0)
			defer func() { equal(x.t, "the restored function", fresh.Servers[1].Do("FCALL", "hello", 0), "1") }()
		}
		run("DIR="+filepath.Join(x.t.TempDir(), "backup"), "EMPTY_CLUSTER="+fresh.Addr())
		fresh.RequireIntact(data...)
	},
	"Copy to another cluster": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		old := testbed.Form(x.t, testbed.Shape{Primaries: 2})
		for _, d := range data {
			old.Load(d)
		}
		data = append(data, old.Load(testbed.Strings{Prefix: "old", Count: 500, Size: 10}))
		run("OLD=" + old.Addr())
		x.RequireIntact(data...)
	},
	"Change a setting everywhere": func(x trio, data []testbed.Strings, run func(...string) outcome) {
		x.b.Do("CONFIG", "SET", "maxmemory", "1gb")
		run().exits(0, "No drift")
		x.requireSetting("maxmemory", "8589934592")
		x.RequireIntact(data...)
	},
	"Find the hot node": func(x trio, _ []testbed.Strings, run func(...string) outcome) {
		defer keepBusy(x.b)()
		testbed.Until(x.t, "it is busy", func() bool { return x.b.Number("instantaneous_ops_per_sec") > 2000 })
		run().exits(0, "* "+x.b.Addr()+" serves", "\n"+x.b.Addr()+"\n")
	},
	"Monitor the cluster": func(x trio, _ []testbed.Strings, run func(...string) outcome) {
		dir := x.t.TempDir()
		for _, up := range []string{"1", "0"} {
			run("TEXTFILES=" + dir)
			file, err := os.ReadFile(filepath.Join(dir, "ctl.prom"))
			must(x.t, err)
			equal(x.t, "ctl_up is "+up, strings.Contains(string(file), fmt.Sprintf("ctl_up{cluster=%q} %s", x.c.Addr(), up)), true)
			x.c.Kill()
		}
	},
	"A smoke check in CI": func(_ trio, _ []testbed.Strings, run func(...string) outcome) {
		run().exits(0, "3 shards")
	},
}

func TestRunbooks(t *testing.T) {
	t.Parallel()
	scripts := runbookScripts(t)
	equal(t, "runbooks", fmt.Sprint(slices.Sorted(maps.Keys(scripts))), fmt.Sprint(slices.Sorted(maps.Keys(situations))))
	for heading, script := range scripts {
		parallel(t, heading, func(t *testing.T) {
			shape := withReplicas()
			if shape.Hosts = threeHosts; heading == "Mixed hardware" {
				shape.Slots = []slot.Set{slot.Span(0, 4299), slot.Span(4300, 8599), slot.Span(8600, slot.Count-1)}
			} else if strings.Contains(script, "ctl ensure") {
				shape.Primaries, shape.Slots = 3, []slot.Set{}
			}
			x := newTrio(t, shape)
			situations[heading](x, x.Fill(slotsOfA.Head(20), 10), func(env ...string) outcome {
				return shell(t, t.TempDir(), script, append(env, "CTL_ADDR="+x.c.Addr())...).exits(0)
			})
		})
	}
}
