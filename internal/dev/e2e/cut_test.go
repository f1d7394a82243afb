package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// fromFirstWrite matches every write, and from the first one on the start of every round trip.
// A cut among a round trip's later reads leaves what a cut at its start does.
func fromFirstWrite() func(request) bool {
	writing := false
	return func(r request) bool {
		writing = writing || !r.reads()
		return writing && (r.starts || !r.reads()) && !r.is("PING")
	}
}

// eachCut runs attempt with a wire that kills ctl at its first request, then its second, and so
// on until one gets through. The work is shared among a few clusters.
func eachCut(t *testing.T, prepare func(t *testing.T) (attempt func(*wire))) {
	t.Helper()
	const clusters, mostRequests = 2, 500
	for name, how := range map[string]fate{"request lost": loseRequest, "reply lost": loseReply} {
		for first := 1; first <= clusters; first++ {
			parallel(t, fmt.Sprint(name, " ", first), func(t *testing.T) {
				attempt := prepare(t)
				for nth := first; nth < mostRequests; nth += clusters {
					w := killedAt(nth, how, fromFirstWrite()).mayMiss()
					t.Logf("cut at request %d", nth)
					if attempt(w); !w.wasCut() {
						equal(t, "a cut fired", nth > first, true)
						return
					}
				}
				t.Fatal("the command never got through")
			})
		}
	}
}

func requireReadable(x trio, data []testbed.Strings) {
	x.t.Helper()
	for _, d := range data {
		equal(x.t, "readable keys "+d.Prefix, len(x.Readable(d)), d.Count)
	}
}

func TestFixAfterAMoveCutAtEveryRequest(t *testing.T) {
	t.Parallel()
	eachCut(t, func(t *testing.T) func(*wire) {
		x := newTrio(t, testbed.Shape{})
		var data []testbed.Strings
		next := slot.Slot(0)
		return func(w *wire) {
			slots := slot.Span(next, next+2)
			next += 3
			fresh := x.Fill(slots, 4)
			w.run(t, x.reshard(x.b, slots.String(), "--engine", "classic", "--pipeline", "2")...)
			requireReadable(x, fresh)
			ctl(t, x.fix()...).exits(0)
			data = append(data, fresh...)
			x.RequireIntact(fresh...)
			if !w.wasCut() {
				x.RequireIntact(data...)
			}
		}
	})
}

func TestFixAfterAFixCutAtEveryRequest(t *testing.T) {
	t.Parallel()
	eachCut(t, func(t *testing.T) func(*wire) {
		x := newTrio(t, testbed.Shape{})
		next := slot.Slot(0)
		return func(w *wire) {
			halfMoved, duplicated, abandoned := next, next+1, next+2
			next += 3
			data := x.Fill(slot.Of(halfMoved, duplicated), 4)
			open(x.a, x.b, halfMoved)
			send(x.a, x.b, halfMoved, 2)
			x.a.Do("SET", data[1].Key(0), "stale")
			open(x.a, x.b, duplicated)
			send(x.a, x.b, duplicated, 4, "COPY")
			x.a.Do("SET", data[1].Key(0), data[1].Value(0))
			x.b.Do("CLUSTER", "SETSLOT", int(abandoned), "IMPORTING", x.a.ID())

			w.run(t, x.fix("--pipeline", "3")...)
			requireReadable(x, data)
			ctl(t, x.fix()...).exits(0)
			x.RequireIntact(data...)
		}
	})
}

func TestFixOfStraysAndGapsCutAtEveryWrite(t *testing.T) {
	t.Parallel()
	const clusters, mostWrites = 4, 100
	for first := 1; first <= clusters; first++ {
		parallel(t, strconv.Itoa(first), func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"cluster-require-full-coverage no"}}})
			for nth := first; nth < mostWrites; nth += clusters {
				stranded, uncovered := slot.Slot(2*nth), slot.Slot(2*nth+1)
				data := x.Fill(slot.Of(stranded, uncovered), 4)
				strand(x.a, x.b, stranded, 2)
				uncover(x, uncovered)
				readable := x.Readable(data[0])

				// Looking for hidden keys takes thousands of writes, inside transactions.
				inTransaction := map[string]bool{}
				w := killedAt(nth, loseReply, func(r request) bool {
					inTransaction[r.addr] = r.is("MULTI") || (inTransaction[r.addr] && !r.is("EXEC"))
					return !r.reads() && !inTransaction[r.addr]
				}).mayMiss()
				w.run(t, x.fix()...)
				equal(t, "keys that became unreadable", slices.ContainsFunc(readable, func(i int) bool { return !slices.Contains(x.Readable(data[0]), i) }), false)
				ctl(t, x.fix()...).exits(0)
				if x.RequireIntact(data...); !w.wasCut() {
					equal(t, "a cut fired", nth > first, true)
					return
				}
			}
			t.Fatal("fix never got through")
		})
	}
}
