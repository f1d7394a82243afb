package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/text"
)

type differingKeys struct {
	Count int
	Keys  []struct {
		DB  int
		Key string
	}
}

func (d differingKeys) String() string {
	var names []string
	for _, k := range d.Keys {
		names = append(names, fmt.Sprintf("%d/%s", k.DB, k.Key))
	}
	slices.Sort(names)
	return fmt.Sprint(d.Count, names)
}

type comparison struct {
	Equal, Complete bool
	Compared        int
	Missing, Extra  differingKeys
	Value           differingKeys `json:"different_value"`
	Expiry          differingKeys `json:"different_expiry"`
	Libraries       struct{ Missing, Extra, Different []string }
}

func compared(t *testing.T, code int, target, source *keyspace, flags ...string) (c comparison) {
	t.Helper()
	o := readOnly(t).run(t, append([]string{"compare", target.addr(), "--with", source.addr(), "--json"}, flags...)...).exits(code)
	must(t, json.Unmarshal([]byte(o.stdout), &c))
	equal(t, "equal", c.Equal, code == 0)
	return c
}

// compareUser has only the rules that the docs give for compare.
func compareUser(t *testing.T, build testbed.Build) string {
	t.Helper()
	rules, _ := documentedRules(t, build)
	page, err := os.ReadFile("../../../docs/connecting.md")
	must(t, err)
	for line := range strings.Lines(string(page)) {
		if more, ok := strings.CutPrefix(line, "compare: "); ok {
			rules += " " + strings.TrimSpace(more)
		}
	}
	if (&keyspace{build: build}).hasFieldExpiry() {
		rules += " +hpexpiretime"
	}
	return "user comparer on >s3cret-of-compare" + rules
}

func TestCompareFindsEachKindOfDifference(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	user := compareUser(t, build)
	// The source encodes and compresses its values in other ways.
	source := newKeyspace(t, build, 0, user, "rdbcompression no", "hash-max-ziplist-entries 0", "zset-max-ziplist-entries 0", "set-max-intset-entries 0", "list-max-ziplist-size 2").fill()
	target := newKeyspace(t, build, 2, user).fill()
	equal(t, "keys compared", compared(t, 0, target, source).Compared, strings.Count(fmt.Sprint(source.contents()), " until "))
	compared(t, 0, target, source, "--user", "comparer", "--pass", "s3cret-of-compare", "--with-user", "comparer", "--with-pass", "s3cret-of-compare")
	ctl(t, "compare", target.addr(), "--with", source.addr(), "--with-user", "comparer", "--with-pass", "wrong").exits(3, "refuses the credentials")

	changes := [][]any{
		{"SET", "plain:1", "other"}, {"SETRANGE", "string:big", 1<<20 + 50, "\x00"}, {"SET", "module", "another type"},
		{"LSET", "list:large", 2000, "other"}, {"SADD", "set:large", "other"}, {"SREM", "set:integers", 1},
		{"HSET", "hash:small", "member-1", "other"}, {"ZADD", "zset:large", "1.0000000000000002e100", "high"},
		{"XACK", "stream:groups", "busy", "540-1"}, {"XSETID", "stream:empty", "9-9"},
		{"XCLAIM", "stream:groups", "busy", "bob", 0, "530-1", "JUSTID"},
	}
	if source.hasFieldExpiry() {
		changes = append(changes, []any{"HPERSIST", "fields:large", "FIELDS", 1, "member-2"}, []any{"HPEXPIREAT", "fields:small", farFuture + 60_000, "FIELDS", 1, "member-0"})
	}
	for _, change := range changes {
		key := fmt.Sprint(change[1])
		before := target.do("DUMP", key)
		target.in(0, key, change...)
		equal(t, fmt.Sprint("after ", change), compared(t, 1, target, source, "--match", key).Value.String(), "1 [0/"+key+"]")
		target.do("RESTORE", key, 0, before, "REPLACE")
	}
	compared(t, 0, target, source)

	target.do("DEL", binaryName)
	source.in(1, "elsewhere", "SET", "elsewhere", 1)
	for i := range 12 {
		target.do("SET", fmt.Sprint("extra:", i), i)
	}
	target.do("PERSIST", "expiring")
	target.do("PEXPIREAT", "hash:large", farFuture+60_000)
	target.do("PEXPIREAT", "string:big", farFuture)
	c := compared(t, 1, target, source)
	equal(t, "missing", c.Missing.String(), "2 [0/"+text.Escape(binaryName)+" 1/elsewhere]")
	equal(t, "extra keys, and those named", [2]int{c.Extra.Count, len(c.Extra.Keys)}, [2]int{12, 10})
	equal(t, "expiry", c.Expiry.String(), "3 [0/expiring 0/hash:large 0/string:big]")
	equal(t, "value", c.Value.Count, 0)
	o := ctl(t, "compare", target.addr(), "--with", source.addr()).exits(1, "Missing from the cluster: 2 keys", "(database 1)", "and 2 more", "17 differences")
	equal(t, "a name reached the terminal as it is", strings.Contains(o.stdout, "\x1b"), false)
	equal(t, "keys that match", compared(t, 0, target, source, "--match", "plain:1?").Compared, 10)
}

func TestCompareNeverPassesWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	source, target := newKeyspace(t, build, 0), newKeyspace(t, build, 2)
	args := []string{"compare", target.addr(), "--with", source.addr()}
	scans := func(r request) bool { return r.is("SCAN") }

	// The key expires in the cluster, and is about to on the source.
	source.do("SET", "brief", 1)
	target.do("SET", "brief", 1)
	once(1, scans, func() {
		source.do("PEXPIRE", "brief", 1500)
		target.do("PEXPIREAT", "brief", 1)
	}).run(t, args...).exits(0)

	// The source loses a key that the cluster lacks, just before it would have been listed.
	source.do("SET", "lost", 1)
	once(1, scans, func() {
		source.servers[0].Kill()
		source.servers[0].Start()
	}).run(t, args...).exits(1, "the comparison is incomplete")

	a, b := target.servers[0], target.servers[1]
	a.Do("CLUSTER", "SETSLOT", 0, "MIGRATING", b.ID())
	ctl(t, args...).exits(4, "not every key of the cluster can be read")
	a.Do("CLUSTER", "SETSLOT", 0, "STABLE")
	ctl(t, args...).exits(0)
	once(1, scans, func() { a.Do("CLUSTER", "SETSLOT", 0, "MIGRATING", b.ID()) }).run(t, args...).exits(1, "moved")
	a.Do("CLUSTER", "SETSLOT", 0, "STABLE")
	b.Kill()
	ctl(t, args...).exits(4, "not every key of the cluster can be read", b.Addr())
}

func TestCompareAcrossVersionsReadsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	source := newKeyspace(t, testbed.OtherBuild(t), 2, "hash-max-ziplist-entries 0").fill()
	target := newKeyspace(t, testbed.DefaultBuild(t), 1).fill()
	digested := map[string]bool{}
	// Only some versions have field expiry, further databases and libraries.
	watching(func(r request) {
		if r.is("DUMP STRING:BIG") {
			t.Errorf("a big key was dumped")
		} else if r.is("TYPE") {
			digested[r.words[1]] = true
		}
	}).run(t, "compare", target.addr(), "--with", source.addr(), "--match", "[^fp]*").exits(0)
	equal(t, "a key with equal dumps was read again", digested["expiring"], false)
	equal(t, "a hash in another encoding was read by its fields", digested["hash:small"], true)
	ctl(t, "compare", source.addr(), "--with", source.servers[1].Addr()).exits(4, "itself")
}

func TestCompareWantsEachLibraryOnEveryPrimary(t *testing.T) {
	t.Parallel()
	_, build := testbed.OlderAndNewer(t)
	source, target := newKeyspace(t, build, 0), newKeyspace(t, build, 2)
	compared(t, 0, target, source)
	if !build.AtLeast(7, 0) {
		return
	}
	load := func(name string, result int, servers ...*testbed.Server) {
		for _, s := range servers {
			s.Do("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function() return %d end)", name, result))
		}
	}
	load("kept", 1, source.servers[0], target.servers[0], target.servers[1])
	compared(t, 0, target, source)
	source.servers[0].Do("ACL", "SETUSER", "default", "-function")
	equal(t, "complete without the libraries", compared(t, 1, target, source).Complete, false)
	source.servers[0].Do("ACL", "SETUSER", "default", "+function")

	load("partial", 1, source.servers[0], target.servers[0])
	load("edited", 1, source.servers[0], target.servers[0])
	load("edited", 2, target.servers[1])
	load("added", 1, target.servers[1])
	equal(t, "missing, extra and different", fmt.Sprint(compared(t, 1, target, source).Libraries), "{[partial] [added] [edited]}")
	ctl(t, "compare", target.addr(), "--with", source.addr()).exits(1, "function library", "3 differences")
}

func TestCompareFailsOnADenialOrAChangeOfOwner(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	source, d := standalone(t, testbed.Config{}, 300)
	x.Load(d)
	args := []string{"compare", x.c.Addr(), "--with", source.Addr()}
	// The cluster is scanned last, when the source's keys have all been found equal.
	late := func(act func()) outcome {
		return once(1, func(r request) bool { return r.is("SCAN") && r.addr == x.c.Addr() }, act).run(t, args...)
	}
	ctl(t, args...).exits(0)
	for _, command := range []string{"scan", "dump", "pttl", "memory"} {
		x.b.Do("ACL", "SETUSER", "default", "-"+command)
		ctl(t, args...).exits(1, "NOPERM")
		x.b.Do("ACL", "SETUSER", "default", "+"+command)
	}
	hooked(1, func(r request) bool { return r.is("DUMP") }, func() fate { return loseReply }).run(t, args...).exits(1, "incomplete")

	late(func() { x.FailOver(x.ReplicaOf(x.a)) }).exits(1, "incomplete")
	x.Settle()
	ctl(t, args...).exits(0)
	const empty = 399
	late(func() {
		open(x.b, x.c, empty)
		x.c.Do("CLUSTER", "SETSLOT", empty, "NODE", x.c.ID())
		x.b.Do("CLUSTER", "SETSLOT", empty, "NODE", x.c.ID())
	}).exits(1, "moved")
}
