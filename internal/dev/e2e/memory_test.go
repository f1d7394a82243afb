package e2e

import (
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestTargetNeverEvicts(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		for _, policy := range []string{"allkeys-lru", "noeviction"} {
			parallel(t, policy, func(t *testing.T) {
				x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"maxmemory-policy " + policy}}})
				data := x.Fill(slotsOfB.Head(10), 100)
				for s := range slotsOfA.Head(40).Each() {
					data = append(data, x.Load(testbed.Strings{Prefix: testbed.Tag(s), Count: 50, Size: 10_000}))
				}
				setMaxmemory(x.b, 10<<20)
				readOnly(t).run(t, x.reshard(x.b, "0-39", "--engine", engine, "--simulate")...).exits(4, "no room", "maxmemory")
				ctl(t, x.reshard(x.b, "0-39", "--engine", engine)...).exits(4, "no room")
				equal(t, "slots after a refusal", x.a.Slots().Len(), 200)

				setMaxmemory(x.b, 30<<20)
				shrunk := once(1, request.moves, func() { setMaxmemory(x.b, 12<<20) })
				doc := shrunk.run(t, x.reshard(x.b, "0-39", "--engine", engine, "--json")...).exits(1, "no room").json()
				equal(t, "open slots after a stop", doc.Open.String(), "")
				equal(t, "evictions", x.b.Number("evicted_keys"), 0)
				x.b.Do("SET", testbed.Tag(200)+"still", "writable")
				x.b.Do("CONFIG", "SET", "maxmemory", 0)
				x.RequireIntact(data...)

				_, rest, _ := strings.Cut(doc.Advice, "to do the rest: ")
				shell(t, t.TempDir(), rest).exits(0)
				equal(t, "slots after the suggested command", x.a.Slots().String(), "40-199")
				x.RequireIntact(data...)
			})
		}
	})
}

func TestReadingAndDrainingAFullNodeEvictsNothing(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"allkeys-lru", "noeviction"} {
		parallel(t, policy, func(t *testing.T) {
			x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{"maxmemory-policy " + policy}}})
			data := append(x.Fill(slot.Span(400, 499), 100), x.Fill(slot.Of(500), 5000)[0])
			data = append(data, x.Fill(slot.Of(1), 10)...)
			strand(x.a, x.c, 1, 4)
			// A server spends some of this on statistics, the first time that it sees each command.
			setMaxmemory(x.c, map[string]int64{"allkeys-lru": 1 << 20, "noeviction": -100 << 10}[policy])
			ctl(t, "check", x.Addr()).exits(1, "4 keys that clients cannot reach")
			equal(t, "evictions by check", x.c.Number("evicted_keys"), 0)
			for _, args := range [][]string{{"slots", x.Addr(), "--by", "memory"}, x.reshard(x.b, "400-500", "--engine", "classic"), x.fix()} {
				ctl(t, args...).exits(0)
				equal(t, "evictions by "+args[0], x.c.Number("evicted_keys"), 0)
			}
			x.c.Do("CONFIG", "SET", "maxmemory", 0)
			x.RequireIntact(data...)
		})
	}
}
