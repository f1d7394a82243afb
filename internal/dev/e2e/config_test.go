package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func settingOf(s *testbed.Server, name string) string {
	pair, _ := s.Try("CONFIG", "GET", name).StringSlice()
	return strings.Join(pair, "=")
}

func (x trio) requireSetting(name, value string) {
	x.t.Helper()
	for _, s := range x.Running() {
		equal(x.t, s.Addr(), settingOf(s, name), name+"="+value)
	}
}

func (x trio) configSet(words ...string) []string {
	return append([]string{"config", "set", x.Addr(), "--yes"}, words...)
}

func (o outcome) lacks(phrases ...string) outcome {
	o.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(o.stdout+o.stderr, phrase) {
			o.t.Fatalf("want no %q from %s", phrase, o)
		}
	}
	return o
}

func TestConfigGetAndDiff(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withReplicas())
	ctl(t, "config", "diff", x.Addr()).exits(0, "No drift among 6 nodes")
	ctl(t, "call", x.Addr(), "--only-replicas", "--yes", "CONFIG", "SET", "hz", "20").exits(0, "ctl config set")
	x.a.Do("CONFIG", "SET", "masterauth", "hunter-one")
	x.b.Do("CONFIG", "SET", "masterauth", "hunter-two")
	t.Log(ctl(t, "config", "diff", x.Addr()).exits(1, "3 replicas", "3 primaries", "the other 4 nodes", x.a.Addr(), "2 settings").lacks("hunter", "primaryauth"))
	var doc struct {
		Complete bool
		Settings []struct{ Values []struct{ Value string } }
	}
	must(t, json.Unmarshal([]byte(ctl(t, "config", "diff", x.Addr(), "--json").exits(1).lacks("hunter").stdout), &doc))
	equal(t, "the values of masterauth", len(doc.Settings[1].Values), 3)
	for line := range strings.Lines(readOnly(t).run(t, "config", "get", x.Addr(), "*").exits(0, "all 6 nodes").lacks("hunter", "slave-read-only").stdout) {
		if len(line) > 81 {
			t.Errorf("%q is wider than 80 columns", line)
		}
	}
	ctl(t, "config", "get", x.Addr(), "hz", "nonesuch*").exits(2, "nonesuch", "ctl config get "+x.Addr())
	ctl(t, "config", "gte").exits(2, "get, diff or set")
	byDefault := &wire{env: map[string]string{"CTL_ADDR": x.Addr()}}
	byDefault.run(t, "config", "get", "hz", "save").exits(0, "3 replicas")
	byDefault.run(t, "config", "set", "slowlog-log-slower-than", "-1", "--yes").exits(0)
	x.requireSetting("slowlog-log-slower-than", "-1")

	x.b.Do("ACL", "SETUSER", "default", "-config")
	ctl(t, "config", "diff", x.Addr()).exits(1, x.b.Addr(), "NOPERM").lacks("No drift")
	x.b.Kill()
	ctl(t, "config", "get", x.Addr(), "save").exits(1, x.b.Addr()).lacks("all 6")
	readOnly(t).run(t, x.configSet("hz", "30")...).exits(4, x.b.Addr())
}

func TestConfigSet(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	isSet := func(r request) bool { return r.is("CONFIG SET") }
	app := x.Write(testbed.Workload{Slots: slotsOfA}) // not on b, which restarts empty
	readOnly(t).run(t, x.configSet("maxmemory", "1gb", "--simulate")...).exits(0, "OLD VALUE", "1gb")
	for _, words := range [][]string{{"nonesuch", "1"}, {"max*", "1"}, {"port", "1"}, {"databases", "2"}, {"maxmemory", "much"}} {
		readOnly(t).run(t, x.configSet(words...)...).exits(4)
	}
	ctl(t, x.configSet("hz", "often")...).exits(4, "nothing was changed")
	ctl(t, x.configSet("save", "")...).exits(0)

	killedAt(1, loseRequest, func(r request) bool { return r.is("CONFIG REWRITE") }).run(t, x.configSet("maxmemory", "1gb")...)
	ctl(t, x.configSet("maxmemory", "1gb", "--json")...).exits(0, `"changed": false`, `"saved": true`, `"new": "1073741824"`)
	x.b.Kill()
	x.b.KeepsFile = true
	x.b.Start()
	x.Settle()
	x.requireSetting("maxmemory", "1073741824")

	data := x.Load(testbed.Strings{Prefix: testbed.Tag(7), Count: 100, Size: 50_000})
	t.Log(ctl(t, x.configSet("maxmemory-policy", "allkeys-lru")...).exits(0, "is now allkeys-lru"))
	readOnly(t).run(t, x.configSet("maxmemory", "4mb")...).exits(4, "would evict keys")
	x.RequireIntact(data)

	t.Log(hooked(3, isSet, func() fate { return loseReply }).run(t, x.configSet("hz", "30")...).exits(1, "old value again"))
	x.requireSetting("hz", "10")
	app.Verify()

	// A server cannot rename its new file over a folder.
	file := filepath.Join(x.b.Dir, "server.conf")
	must(t, os.Remove(file))
	must(t, os.Mkdir(file, 0o700))
	ctl(t, x.configSet("hz", "15", "--json")...).exits(1, `"not-saved"`, `"changed": true`, `"saved": false`)

	last := func(r request) bool { return isSet(r) && r.addr == x.c.Addr() }
	t.Log(once(1, last, x.c.Kill).run(t, x.configSet("hz", "40")...).exits(1, "could not be put back on "+x.c.Addr()))
	x.requireSetting("hz", "15")
}

func TestConfigSetChangesThePassword(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	isSet := func(r request) bool { return r.is("CONFIG SET") }
	hooked(3, isSet, func() fate { return loseReply }).run(t, x.configSet("requirepass", "-hunter1")...).exits(1, "old value again").lacks("hunter")
	ctl(t, "config", "diff", x.Addr()).exits(0)
	ctl(t, x.configSet("requirepass", "-hunter1", "--json")...).exits(0).lacks("hunter")
	ctl(t, "config", "diff", x.Addr()).exits(3)

	again := x.configSet("requirepass", "hunter2", "--pass=-hunter1")
	killedAt(2, loseRequest, isSet).run(t, again...)
	ctl(t, "config", "diff", x.Addr(), "--pass=hunter2", "--json").lacks(`"complete": true`)
	ctl(t, again...).exits(0, "saved on 3").lacks("hunter")
	ctl(t, "config", "diff", x.Addr(), "--pass=hunter2").exits(0)
	ctl(t, x.configSet("requirepass", "", "--pass=hunter2")...).exits(0)
	ctl(t, "config", "diff", x.Addr()).exits(0)
}

func TestConfigSetWithoutAFile(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NoFile: true}})
	ctl(t, x.configSet("hz", "30", "--json")...).exits(0, `"no-config-file"`, `"saved": false`, "no configuration file")
	x.requireSetting("hz", "30")
}
