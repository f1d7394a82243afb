package continuity

import (
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"pgregory.net/rapid"
)

func primary(change func(*Mark)) Mark {
	m := Mark{Node: "a", Calls: topology.Calls{}, Share: &Share{Slots: slot.Span(0, 9), Epoch: 1}}
	m.RunID, m.Clock, m.Traffic.Commands = "first", 10_000, 5
	m.Replication = topology.Replication{IsPrimary: true, Backlog: true, History: "old", Offset: 100, PreviousEnd: -1}
	change(&m)
	return m
}

func TestMain(m *testing.M) { property.Main(m) }

func asItWas(*Mark) {}

func TestSince(t *testing.T) {
	goOn := func(m *Mark, from int64) {
		m.Replication.History, m.Replication.Previous, m.Replication.PreviousEnd = "new", "old", from+1
	}
	for name, test := range map[string]struct {
		change func(*Mark)
		want   Change
	}{
		"nothing":               {asItWas, Change{Writes: Kept}},
		"an empty restart":      {func(m *Mark) { m.RunID, m.Replication.History = "second", "new" }, Change{Restarted: true}},
		"a clean restart":       {func(m *Mark) { m.RunID = "second"; goOn(m, 100) }, Change{Restarted: true, Writes: Kept}},
		"an older snapshot":     {func(m *Mark) { m.RunID = "second"; goOn(m, 99) }, Change{Restarted: true, Writes: Dropped}},
		"an heir":               {func(m *Mark) { m.Node = "b"; goOn(m, 100) }, Change{Replaced: true, Writes: Kept}},
		"an heir that lagged":   {func(m *Mark) { m.Node = "b"; goOn(m, 99) }, Change{Replaced: true, Writes: Dropped}},
		"a failover and back":   {func(m *Mark) { m.Replication.History = "third" }, Change{Replaced: true}},
		"a demotion":            {func(m *Mark) { m.Replication.IsPrimary = false }, Change{Replaced: true}},
		"a slot went and came":  {func(m *Mark) { m.Share.Epoch++ }, Change{SlotsMoved: true, Writes: Kept}},
		"a slot is open":        {func(m *Mark) { m.Share.HasOpen = true }, Change{SlotsMoved: true, Writes: Kept}},
		"the backlog timed out": {func(m *Mark) { m.Replication.History, m.Replication.Backlog = "new", false }, Change{Writes: Kept}},
	} {
		if got := primary(test.change).Since(primary(asItWas)); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestAnExcuseHasABound(t *testing.T) {
	type calls = map[string]int64
	const quick, slow = 2 * time.Microsecond, time.Millisecond // each call
	for _, test := range []struct {
		name    string
		calls   calls
		took    time.Duration
		changes int64
		saved   bool
		want    int64
	}{
		{"readers", calls{"get": 900, "json.get": 900}, quick, 0, false, 0},
		{"writers that remove nothing", calls{"set": 900, "xack": 900, "hset": 900}, quick, 2700, false, 0},
		{"one DEL", calls{"del": 1}, quick, 1, false, 1},
		{"one DEL of many keys", calls{"del": 1}, slow, 5000, false, 5000},
		{"one DEL among counters", calls{"del": 1, "incr": 90_000}, quick, 90_001, false, 1},
		{"one DEL among SETs, any of which may have done nothing", calls{"del": 1, "set": 90_000}, quick, 90_001, false, 60},
		{"one DEL and one long RPUSH", calls{"del": 1, "rpush": 1}, quick, 5001, false, 60},
		{"one DEL beside a move", calls{"del": 1, "restore-asking": 90_000}, quick, 90_001, false, 1},
		{"one DEL beside another tool's MIGRATE", calls{"del": 1, "migrate": 1}, quick, 50, false, 1},
		{"pops", calls{"lpop": 7, "expire": 3, "set": 900}, quick, 5000, false, 10},
		{"a module's write", calls{"json.del": 2}, quick, 2, false, 2},
		{"one DEL and a save", calls{"del": 1}, quick, 0, true, 60},
	} {
		now := primary(func(m *Mark) {
			for name, count := range test.calls {
				m.Calls[name] = topology.CallCount{Ran: count, Took: time.Duration(count) * test.took, ReadOnly: name == "json.get"}
			}
			if m.Disk.Changes = test.changes; test.saved {
				m.Disk.Saves.Count++
			}
		})
		if got := now.Since(primary(asItWas)).MostRemoved(); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}

// Whatever clients do, the keys that they really removed are within the bound.
func TestTheBoundIsNeverTooLow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var removed int64
		now := primary(asItWas)
		for range rapid.IntRange(0, 40).Draw(t, "commands") {
			name := rapid.SampledFrom([]string{"del", "lpop", "set", "incr", "hset", "get"}).Draw(t, "name")
			size := rapid.Int64Range(0, 50).Draw(t, "size")
			changes := map[string]int64{"del": size, "lpop": size, "set": size % 2, "incr": 1, "hset": size + 1}[name]
			removed += map[string]int64{"del": size, "lpop": min(size, 1)}[name]
			now.Disk.Changes += changes
			now.Calls[name] = topology.CallCount{Ran: now.Calls[name].Ran + 1, Took: now.Calls[name].Took + time.Duration(size/10)*time.Microsecond}
		}
		if bound := now.Since(primary(asItWas)).MostRemoved(); bound < removed {
			t.Fatalf("%d keys were removed, and the bound is %d", removed, bound)
		}
	})
}

func TestWhetherAnHeirHasTakenWrites(t *testing.T) {
	asReplica := primary(func(m *Mark) {
		m.Replication.IsPrimary, m.Replication.LinkUp, m.Traffic.Clients = false, true, 3
	})
	heir := func(deletes, written, closed int64) Mark {
		return primary(func(m *Mark) {
			m.Replication.PreviousEnd, m.Replication.Offset, m.LongestUptime = 101, 100+written, time.Minute
			m.Calls["publish"], m.Calls["incr"] = topology.CallCount{Ran: deletes}, topology.CallCount{Ran: deletes}
			m.Calls["get"] = topology.CallCount{}
			m.Calls["del"], m.Traffic.Clients = topology.CallCount{Ran: deletes}, 2-closed
		})
	}
	busy := func(command string) []Client { return []Client{{LastCommand: command}} }
	for name, test := range map[string]struct {
		Promotion
		want bool
	}{
		"no write has run":                {Promotion{heir(0, 0, 1), &asReplica, busy("get")}, false},
		"it only replicated":              {Promotion{heir(5, 0, 0), &asReplica, busy("cluster|slots")}, false},
		"its only client has long rested": {Promotion{heir(5, 0, 0), &asReplica, []Client{{"del", time.Minute}}}, false},
		"a reader that has not been back": {Promotion{heir(5, 0, 0), &asReplica, busy("get")}, false},
		"an INCR that it had refused":     {Promotion{heir(5, 0, 0), &asReplica, busy("incr")}, false},
		"an INCR that it has run":         {Promotion{heir(5, 60, 0), &asReplica, busy("incr")}, true},
		"a DEL and then a PUBLISH":        {Promotion{heir(1, 0, 0), &asReplica, busy("publish")}, true},
		"a DEL that found nothing":        {Promotion{heir(1, 0, 0), &asReplica, busy("del")}, true},
		"a client that has left":          {Promotion{heir(1, 0, 1), &asReplica, nil}, true},
		"unwatched, with only pings":      {Promotion{heir(5, 28, 0), nil, busy("get")}, false},
		"unwatched, and written to":       {Promotion{heir(5, 60, 0), nil, nil}, true},
		"unwatched, with a deleter":       {Promotion{heir(5, 0, 0), nil, busy("del")}, true},
	} {
		if got := test.MayHaveTakenWrites(); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
