package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// spirit takes keys from a server in a way that no client's command accounts for.
type spirit struct{ elsewhere *testbed.Server }

func newSpirit(t *testing.T) spirit {
	return spirit{testbed.Start(t, testbed.Config{Standalone: true})}
}

func (s spirit) take(from *testbed.Server, key string) bool {
	return from.Try("MIGRATE", s.elsewhere.Host, s.elsewhere.Port, key, 0, 5000, "REPLACE").Val() == "OK"
}

func TestOneCommandExcusesNoMoreThanItCanRemove(t *testing.T) {
	t.Parallel()
	// unrelated is a client's work on a key of its own, with commands that could remove keys.
	unrelated := func(s *testbed.Server) {
		key := testbed.Tag(s.Slots().Ranges()[0].Last) + "unrelated"
		s.Pipe([][]any{{"SET", key, 1}, {"EXPIRE", key, 1000}, {"DEL", key}, {"XACK", key, "group", "1-1"}})
	}
	eachEngine(t, func(t *testing.T, engine string) {
		x, thief := newTrio(t, testbed.Shape{}), newSpirit(t)
		d := x.Fill(slot.Of(1), 100)[0]
		doc := once(1, request.moves, func() {
			unrelated(x.a)
			unrelated(x.b)
			for i := range 30 {
				equal(t, "a key was taken", thief.take(x.a, d.Key(i)), true)
			}
		}).run(t, x.reshard(x.b, "1", "--engine", engine, "--json")...).exits(1, "30 keys fewer than were sent").json()
		equal(t, "unaccounted", doc.Unaccounted.String(), "1")
	})
	parallel(t, "import", func(t *testing.T) {
		x, thief := newTrio(t, testbed.Shape{}), newSpirit(t)
		own := x.Fill(slot.Of(201), 100)[0]
		source, _ := standalone(t, testbed.Config{}, 100)
		once(1, func(r request) bool { return r.is("RESTORE") }, func() {
			unrelated(x.b)
			for i := range 30 {
				equal(t, "a key was taken", thief.take(x.b, own.Key(i)), true)
			}
		}).run(t, x.importFrom(source)...).exits(1, "no deletion or expiry explains it")
	})
}

func TestDoneSaysWhatTheCountsLeaveOpen(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	d := x.Fill(slot.Of(1), 100)[0]
	once(1, request.moves, func() { x.a.Do("DEL", d.Key(0), d.Key(1)) }).
		run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(0, "short by 2 keys", "cannot tell which keys")
}

func TestATargetThatDropsKeysIsNoticedInTheFirstWindow(t *testing.T) {
	t.Parallel()
	for name, traffic := range map[string]slot.Set{"everywhere": slot.Span(0, 599), "in the slots that move": slotsOfA} {
		parallel(t, name, func(t *testing.T) {
			x, thief := newTrio(t, testbed.Shape{}), newSpirit(t)
			x.Fill(slotsOfA, 2000)
			app := x.Write(testbed.Workload{Slots: traffic, Rate: 5000})
			var sent int
			var dropped atomic.Int64
			o := watching(func(r request) {
				var doomed []string
				for _, key := range r.keys() {
					if sent++; sent%100 == 0 && !strings.Contains(key, "app:") {
						doomed = append(doomed, key)
					}
				}
				if len(doomed) == 0 {
					return
				}
				r.whenAnswered(func() {
					for _, key := range doomed {
						if thief.take(x.b, key) {
							dropped.Add(1)
						}
					}
				})
			}).run(t, x.reshard(x.b, "0-199", "--engine", "classic", "--json")...).exits(1, "no deletion or expiry explains it")
			app.Stop()
			t.Logf("it stopped after %d keys were sent and %d dropped", sent, dropped.Load())
			equal(t, "keys were dropped", dropped.Load() > 0, true)
			equal(t, "the slots that changed owner", o.json().Done.String(), "")
		})
	}
}

func TestALostTunnelIsNoLossOfKeys(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: time.Second}})
	data := x.Fill(slotsOfA.Head(10), 20)
	var w *wire
	w = once(4, request.moves, func() { w.tunnel.drop(time.Hour) })
	move := x.reshard(x.b, "0-9", "--engine", "classic", "--json")
	o := w.run(t, move...).exits(1, "ctl reshard").lacks("backup")
	equal(t, "unaccounted", o.json().Unaccounted.String(), "")
	ctl(t, move...).exits(0)
	x.RequireIntact(data...)
}
