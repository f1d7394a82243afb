package e2e

import (
	"fmt"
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

func TestClientsOfASourceExcuseNothingThatItHasHandedOver(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		x.Fill(slot.Span(0, 9), 100)
		others := x.Fill(slot.Of(150), 500)[0]
		var flushed atomic.Bool
		o := watching(func(r request) {
			handedOver := x.b.Slots().Has(0) && x.b.Do("CLUSTER", "COUNTKEYSINSLOT", 0) == "100"
			if r.moves() && handedOver && flushed.CompareAndSwap(false, true) {
				x.b.Do("FLUSHALL")
				for i := range 500 {
					x.a.Do("GETDEL", others.Key(i))
				}
			}
		}).run(t, x.reshard(x.b, "0-9", "--engine", engine, "--limit-keys", "400")...)
		equal(t, "the target was flushed", flushed.Load(), true)
		o.exits(1, "no deletion or expiry explains it")
	})
}

func TestNewKeysHideNoneThatALoadHasLost(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"copy": nil, "move": {"--move"}} {
		for _, doomed := range []int{1, 6} {
			parallel(t, fmt.Sprint(name, " ", doomed), func(t *testing.T) {
				x := newTrio(t, testbed.Shape{})
				source, d := standalone(t, testbed.Config{}, 200)
				var seen, dropped int
				o := watching(func(r request) {
					if !r.is("RESTORE") || !strings.HasPrefix(r.words[1], d.Prefix) || dropped == doomed {
						return
					}
					if seen++; seen%20 == 0 {
						dropped++
						r.misname()
					}
				}).run(t, x.importFrom(source, flags...)...)
				equal(t, "keys were dropped", dropped > 0, true)
				if doomed > 1 {
					o.exits(1, "drops keys that it has acknowledged").lacks("backup")
					o = ctl(t, x.importFrom(source, flags...)...)
				}
				o.exits(0)
				equal(t, "the slots that lack keys", x.Missing(d).String(), "")
			})
		}
	}
}

func TestMovingKeysInRidesOutACleanRestart(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"appendonly yes"}}})
	source, d := standalone(t, testbed.Config{}, 600)
	afterFirstKeys := func(r request) bool { return r.is("RESTORE") && source.Do("DBSIZE") != "600" }
	once(1, afterFirstKeys, func() {
		x.b.ShutDown()
		x.b.Start()
	}).run(t, x.importFrom(source, "--move", "--limit-keys", "1000")...).exits(0)
	equal(t, "the slots that lack keys", x.Missing(d).String(), "")
}

func TestKeysWithSecondsToLiveAreLookedForToo(t *testing.T) {
	t.Parallel()
	x, thief := newTrio(t, testbed.Shape{}), newSpirit(t)
	d := x.Fill(slot.Of(1), 100)[0]
	for i := range 100 {
		x.a.Do("EXPIRE", d.Key(i), 28)
	}
	watching(func(r request) {
		if keys := r.keys(); len(keys) > 0 {
			r.whenAnswered(func() { thief.take(x.b, keys[0]) })
		}
	}).run(t, x.reshard(x.b, "1", "--engine", "classic", "--json")...).exits(1, "did not keep them")
}
