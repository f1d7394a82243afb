package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// collection is a key just big enough to be copied in pieces.
type collection struct{ kind, name string }

const bigMembers = 2600

func loadCollection(s *testbed.Server, kind string, in slot.Slot) collection {
	c := collection{kind, testbed.Tag(in) + kind + "\xff\n"}
	add := []any{map[string]string{"hash": "HSET", "set": "SADD", "zset": "ZADD", "list": "RPUSH"}[kind], c.name}
	for i := range bigMembers {
		switch kind {
		case "hash":
			add = append(add, i)
		case "zset":
			add = append(add, []any{float64(i) / 7, "-inf", 1e-300}[i%3])
		}
		add = append(add, testbed.Strings{Size: 1000}.Value(i))
	}
	s.Do(add...)
	return c
}

// digest stands for all of the key's members, read as a client would.
func (c collection) digest(t *testing.T, cluster *testbed.Cluster) string {
	t.Helper()
	read := map[string][]any{"hash": {"HGETALL"}, "set": {"SMEMBERS"}, "zset": {"ZRANGE", 0, -1, "WITHSCORES"}, "list": {"LRANGE", 0, -1}}[c.kind]
	reply, err := cluster.Client(0, 5*time.Second).Do(read[0].(string), c.name, read[1:]...)
	must(t, err)
	var members []string
	for member := range slices.Chunk(reply.([]any), map[string]int{"hash": 2, "set": 1, "zset": 2, "list": 1}[c.kind]) {
		members = append(members, fmt.Sprint(member))
	}
	if c.kind == "hash" || c.kind == "set" {
		slices.Sort(members)
	}
	return fmt.Sprintf("%d members, %x", len(members), sha256.Sum256([]byte(strings.Join(members, ""))))
}

func requireNoStaging(x trio) {
	x.t.Helper()
	for _, s := range x.Primaries() {
		equal(x.t, "temporary keys on "+s.Addr(), fmt.Sprint(s.Try("KEYS", "ctl-pieces*").Val()), "[]")
	}
}

func renamesCopies(r request) bool { return r.is("EVAL") && strings.Contains(r.words[1], "rename") }

func commitsCopies(r request) bool { return r.is("SET") && strings.HasSuffix(r.words[1], ":receipt") }

func TestBigCollectionsArriveAsTheyWere(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data, want := x.Fill(slot.Span(0, 3), 3), map[collection]string{}
	var hash, list collection
	for _, kind := range []string{"hash", "set", "zset", "list"} {
		c := loadCollection(x.a, kind, 1)
		if want[c], list = c.digest(t, x.Cluster), c; kind == "hash" {
			hash = c
		}
	}
	x.a.Do("EXPIRE", list.name, 5000)
	fieldExpiry, at := x.a.Try("HPEXPIRETIME", hash.name, "FIELDS", 1, 0).Err() == nil, time.Now().Add(time.Hour).UnixMilli()
	if fieldExpiry {
		x.a.Do("HPEXPIREAT", hash.name, at, "FIELDS", 1, 7)
	}
	whole := 0
	o := watching(func(r request) {
		for c := range want {
			if slices.Contains(r.keys(), c.name) {
				whole++
			}
		}
	}).run(t, x.reshard(x.b, "0-3", "--engine", "classic", "--json")...).exits(0)
	equal(t, "keys moved", o.json().KeysMoved, 16)
	equal(t, "big keys that moved whole", whole, map[bool]int{true: 4}[x.a.Build.IsValkey])
	for c, digest := range want {
		equal(t, c.kind, c.digest(t, x.Cluster), digest)
	}
	ttl, _ := x.b.Try("TTL", list.name).Int()
	equal(t, "the list's expiry is kept", ttl > 4000 && ttl <= 5000, true)
	equal(t, "the hash's expiry", x.b.Do("TTL", hash.name), "-1")
	if fieldExpiry {
		equal(t, "the fields' expiry", fmt.Sprint(x.b.Try("HPEXPIRETIME", hash.name, "FIELDS", 2, 7, 8).Val()), fmt.Sprint([]int64{at, -1}))
	}
	equal(t, "keys on the replica", x.ReplicaOf(x.b).Do("DBSIZE"), "16")
	requireNoStaging(x)
	x.RequireIntact(data...)
}

func TestBigKeysThatCannotGoInPieces(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := append(x.Fill(slot.Span(197, 199), 2), x.Load(testbed.Strings{Prefix: testbed.Tag(199) + "big", Count: 1, Size: 3 << 20}))
	hash := loadCollection(x.a, "hash", 198)
	want := hash.digest(t, x.Cluster)
	x.b.Do("ACL", "SETUSER", "default", "-rename")
	ctl(t, x.reshard(x.b, "199", "--engine", "classic", "--max-key-stall", "5ms")...).exits(4, "slot 199", "type is string", "--max-key-stall")
	ctl(t, x.reshard(x.b, "198", "--engine", "classic", "--max-key-stall", "50ms")...).exits(4, "slot 198", map[bool]string{true: "Valkey", false: "NOPERM"}[x.a.Build.IsValkey])
	ctl(t, "reshard", x.Addr(), "--from", x.a.ID(), "--to", x.b.ID(), "--slots", "1", "--engine", "classic", "--max-key-stall", "5ms", "--yes").exits(0, "Slot 199 stays")
	ctl(t, x.reshard(x.b, "198-199", "--engine", "classic")...).exits(0, "2 big keys will move whole; the longest stall will be about")
	equal(t, "the hash", hash.digest(t, x.Cluster), want)
	x.RequireIntact(data...)
}

// redisTrio is for the steps of a copy in pieces. On Valkey it shows that there are none, and returns false.
func redisTrio(t *testing.T, shape testbed.Shape) (trio, bool) {
	t.Helper()
	x := newTrio(t, shape)
	if x.a.Build.IsValkey {
		loadCollection(x.a, "set", 0)
		readOnly(t).run(t, x.reshard(x.b, "0", "--engine", "classic", "--simulate")...).exits(0, "cannot be copied in pieces (Valkey")
	}
	return x, !x.a.Build.IsValkey
}

func TestBigKeyThatClientsChange(t *testing.T) {
	t.Parallel()
	x, ok := redisTrio(t, testbed.Shape{})
	if !ok {
		return
	}
	data := x.Fill(slot.Span(0, 6), 2)
	for i, moment := range []func(request) bool{func(r request) bool { return r.is("HSET") && len(r.words) > 4 }, renamesCopies} {
		written, deleted := loadCollection(x.a, "hash", slot.Slot(2*i)), loadCollection(x.a, "hash", slot.Slot(2*i+1))
		once(1, moment, func() { x.a.Do("HSET", written.name, 5, "new") }).run(t, x.reshard(x.b, strconv.Itoa(2*i), "--engine", "classic")...).exits(0)
		equal(t, "the written field", x.b.Do("HGET", written.name, 5), "new")
		equal(t, "the fields", x.b.Do("HLEN", written.name), strconv.Itoa(bigMembers))
		once(1, moment, func() { x.a.Do("DEL", deleted.name) }).run(t, x.reshard(x.b, strconv.Itoa(2*i+1), "--engine", "classic")...).exits(0)
		equal(t, "the deleted key exists", x.b.Do("EXISTS", deleted.name), "0")
	}

	busy, writes := loadCollection(x.a, "hash", 5), 0
	keepWriting := func(r request) {
		if renamesCopies(r) {
			writes++
			x.a.Do("HSET", busy.name, 5, writes)
		}
	}
	watching(keepWriting).run(t, x.reshard(x.b, "4-6", "--engine", "classic", "--max-key-stall", "10ms")...).exits(1, "slot 5", "keep changing")
	equal(t, "the slots left", x.a.Slots().String(), "5,7-199")
	requireNoStaging(x)
	x.RequireIntact(data...)
	watching(keepWriting).run(t, x.reshard(x.b, "5", "--engine", "classic")...).exits(0)
	equal(t, "the last write", x.b.Do("HGET", busy.name, 5), "6")
	requireNoStaging(x)
	x.RequireIntact(data...)
}

func TestBigKeyCutAtEveryWrite(t *testing.T) {
	t.Parallel()
	for name, how := range map[string]fate{"request lost": loseRequest, "reply lost": loseReply} {
		parallel(t, name, func(t *testing.T) {
			x, ok := redisTrio(t, testbed.Shape{})
			for nth := 1; ok; nth++ {
				s := slot.Slot(nth)
				data, kept, deleted := x.Fill(slot.Of(s), 2), loadCollection(x.a, "list", s), loadCollection(x.a, "set", s)
				want, move := kept.digest(t, x.Cluster), x.reshard(x.b, strconv.Itoa(nth), "--engine", "classic")
				// The cuts run from the first mark to the first MIGRATE, and take in two pieces.
				begun, ended, pieces := false, false, 0
				w := killedAt(nth, how, func(r request) bool {
					begun, ended = begun || r.is("CLUSTER SETSLOT"), ended || (begun && r.moves())
					if r.is("EXEC") && r.addr == x.b.Addr() {
						pieces++
						return begun && !ended && pieces <= 2
					}
					return begun && !ended && slices.ContainsFunc([]string{"CLUSTER SETSLOT", "SET", "UNLINK", "EVAL", "EXEC", "WATCH"}, r.is)
				}).mayMiss()
				w.run(t, move...)
				t.Logf("cut at write %d", nth)
				equal(t, "the list after the cut", kept.digest(t, x.Cluster), want)
				removed, err := x.Client(0, 5*time.Second).Do("DEL", deleted.name)
				must(t, err)
				equal(t, "keys that a client deleted", fmt.Sprint(removed), "1")
				ctl(t, [][]string{move, x.fix(), x.fix("--roll-back")}[(nth+int(how))%3]...).exits(0)
				equal(t, "the list", kept.digest(t, x.Cluster), want)
				equal(t, "the slot's keys", x.OwnerOf(s).Do("CLUSTER", "COUNTKEYSINSLOT", nth), "3")
				requireNoStaging(x)
				x.RequireIntact(data...)
				x.OwnerOf(s).Do("DEL", kept.name)
				if ok = w.wasCut(); !ok {
					equal(t, "the cuts reached the commit", nth > 12, true)
				}
			}
		})
	}
}

// A promoted replica has no marks, so only the receipt tells a moved key from a deleted one.
func TestBigKeyCutAndThenAFailover(t *testing.T) {
	t.Parallel()
	x, ok := redisTrio(t, withReplicas())
	if !ok {
		return
	}
	moved, committing := loadCollection(x.a, "zset", 1), false
	want := moved.digest(t, x.Cluster)
	killedAt(1, loseReply, func(r request) bool {
		committing = committing || commitsCopies(r)
		return committing && r.is("EXEC")
	}).run(t, x.reshard(x.b, "1", "--engine", "classic")...)
	source := x.ReplicaOf(x.a)
	x.FailOver(source)
	ctl(t, x.fix()...).exits(0)
	equal(t, "the moved key", moved.digest(t, x.Cluster), want)

	deleted := loadCollection(source, "hash", 2)
	killedAt(1, loseRequest, commitsCopies).run(t, x.reshard(x.b, "2", "--engine", "classic")...)
	source.Do("DEL", deleted.name)
	x.FailOver(x.ReplicaOf(x.b))
	ctl(t, x.fix("--stray-keys", "keep")...).exits(0)
	equal(t, "the deleted key exists", x.OwnerOf(2).Do("EXISTS", deleted.name), "0")
	requireNoStaging(x)
	x.RequireWhole()
}

func TestCopyInPiecesExcusesNoMissingKey(t *testing.T) {
	t.Parallel()
	x, ok := redisTrio(t, testbed.Shape{})
	if !ok {
		return
	}
	data := x.Fill(slot.Of(1), 3)
	loadCollection(x.a, "hash", 1)
	// MIGRATE is not a command that could explain a loss.
	elsewhere := testbed.Start(t, testbed.Config{Standalone: true})
	once(1, request.moves, func() { x.a.Do("MIGRATE", elsewhere.Host, elsewhere.Port, data[0].Key(0), 0, 5000) }).
		run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, "no deletion or expiry explains it")
}
