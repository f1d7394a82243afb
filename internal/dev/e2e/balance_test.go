package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestRebalanceByMemory(t *testing.T) {
	t.Parallel()
	var config testbed.Config
	build := testbed.DefaultBuild(t)
	exact := build.HasAtomic() && !build.IsValkey
	if exact {
		config.Lines = []string{"cluster-slot-stats-enabled yes"}
	}
	c := testbed.Form(t, testbed.Shape{Config: config, Primaries: 3})
	dataOf := func(s *testbed.Server) float64 {
		return float64(s.Number("used_memory") - s.Number("used_memory_startup") - s.Number("mem_clients_normal"))
	}
	data := []testbed.Strings{c.Load(testbed.Strings{Prefix: "key:", Count: 20_000, Size: 50})}
	for i := range 120 {
		data = append(data, c.Load(testbed.Strings{Prefix: testbed.Tag(slot.Slot(5000 + i*3)), Count: 100 + i*i%400, Size: 3000}))
	}
	before := []float64{dataOf(c.Servers[0]), dataOf(c.Servers[1]), dataOf(c.Servers[2])}
	mean := (before[0] + before[1] + before[2]) / 3

	heaviest := readOnly(t).run(t, "slots", c.Addr(), "--by", "memory", "--top", "3").exits(0, "SHARE", "100%", c.Addr())
	equal(t, "figures are marked as estimates", strings.Contains(heaviest.stdout, "~"), !exact)
	ctl(t, "rebalance", c.Addr(), "--by", "memory", "--yes").exits(0, "MEMORY")
	c.RequireIntact(data...)

	// A server takes a moment to free the copies that it has sent, and its clients' buffers.
	var fullest, moved float64
	testbed.Eventually(t, func() error {
		after := []float64{dataOf(c.Servers[0]), dataOf(c.Servers[1]), dataOf(c.Servers[2])}
		fullest, moved = slices.Max(after)*3/(after[0]+after[1]+after[2]), (after[1]+after[2]-before[1]-before[2])/(before[0]-mean)
		if fullest > 1.05 || moved > 1.2 {
			return fmt.Errorf("the fullest node has %.3f of the mean, and %.3f times the surplus moved", fullest, moved)
		}
		return nil
	})
	t.Logf("the fullest node has %.3f of the mean; %.3f times the surplus moved", fullest, moved)
	ctl(t, "rebalance", c.Addr(), "--by", "memory", "--yes").exits(0, "Nothing to move")
}

func TestRebalanceByKeysNamesADominantSlot(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := append(x.Fill(slotsOfA, 2), x.Load(testbed.Strings{Prefix: testbed.Tag(7), Count: 5000, Size: 1}))
	ctl(t, "rebalance", x.Addr(), "--by", "keys", "--yes").exits(0, "Slot 7", testbed.Tag(7))
	equal(t, "keys beside the dominant slot", x.a.Do("DBSIZE"), "5002")
	x.RequireIntact(data...)

	ctl(t, "rebalance", x.Addr(), "--weight-by", "maxmemory", "--simulate").exits(4, "no maxmemory")
	for i, s := range x.Servers {
		s.Do("CONFIG", "SET", "maxmemory", []string{"1gb", "1gb", "2gb"}[i])
	}
	ctl(t, "rebalance", x.Addr(), "--weight-by", "maxmemory", "--simulate").exits(0, " 8192 ", " 4096 ")
}

func TestTrafficIsARate(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	if b := x.a.Build; !b.AtLeast(8, 2) && (!b.IsValkey || !b.AtLeast(8, 0)) {
		ctl(t, "slots", x.Addr(), "--by", "cpu").exits(4, "Redis 8.2")
		return
	}
	advice := ctl(t, "slots", x.Addr(), "--by", "network", "--json").exits(4, "cluster-slot-stats-enabled").json().Advice
	shell(t, t.TempDir(), advice+" --yes").exits(0)
	x.Load(testbed.Strings{Prefix: testbed.Tag(9), Count: 2000, Size: 1000}) // before the period, so it must not count
	// Redis charges slot 0 for what it sends to subscribers, so that slot is busy in any case.
	app := x.Write(testbed.Workload{Slots: slot.Span(0, 5)})
	for _, metric := range []string{"cpu", "network"} {
		var doc struct{ Slots []struct{ Slot slot.Slot } }
		must(t, json.Unmarshal([]byte(readOnly(t).run(t, "slots", x.Addr(), "--by", metric, "--period", "1s", "--json").exits(0).stdout), &doc))
		var busy slot.Set
		for _, s := range doc.Slots {
			busy = busy.Union(slot.Of(s.Slot))
		}
		equal(t, "the slots with traffic by "+metric, busy.String(), "0-5")
	}
	ctl(t, "rebalance", x.Addr(), "--by", "network", "--period", "3s", "--yes").exits(0)
	equal(t, "the busy slots are spread", x.a.Slots().Intersect(slot.Span(0, 5)).Len() < 6, true)
	app.Verify()
}

func TestKeyslotAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	server, random := testbed.Start(t, testbed.Config{}), rand.New(rand.NewPCG(1, 0))
	args, commands := []string{"keyslot", "--json", "--"}, [][]any{}
	for range 2000 {
		key := make([]byte, random.IntN(12))
		for i := range key {
			key[i] = []byte{'{', '}', byte(random.Uint32()), byte(random.Uint32())}[random.IntN(4)]
		}
		args, commands = append(args, string(key)), append(commands, []any{"CLUSTER", "KEYSLOT", string(key)})
	}
	var doc struct{ Keys []struct{ Slot int64 } }
	must(t, json.Unmarshal([]byte(ctl(t, args...).exits(0).stdout), &doc))
	for i, reply := range server.Pipe(commands) {
		equal(t, fmt.Sprintf("the slot of %q", args[3+i]), any(doc.Keys[i].Slot), reply.(*redis.Cmd).Val())
	}
}
