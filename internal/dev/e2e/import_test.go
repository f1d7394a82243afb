package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func restores(r request) bool { return r.is("RESTORE") }

func TestImportDeletesOnlyWhatTheReplicasHave(t *testing.T) {
	t.Parallel()
	parallel(t, "the replica comes back", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		source, d := standalone(t, testbed.Config{}, 2000)
		replica := x.ReplicaOf(x.b)
		once(700, restores, func() { later(t, 3*time.Second, dropOut(t, replica)) }).run(t, x.importFrom(source, "--move")...).exits(0)
		equal(t, "the keys on the replica", replica.Do("DBSIZE"), "2000")
		equal(t, "the keys on the source", source.Do("DBSIZE"), "0")
		x.RequireIntact(d)
	})
	parallel(t, "the replica stays out", func(t *testing.T) {
		x := newTrio(t, withReplicas())
		source, d := standalone(t, testbed.Config{}, 2000)
		successor := x.ReplicaOf(x.b)
		o := once(700, restores, func() { dropOut(t, successor) }).run(t, x.importFrom(source, "--move")...)
		x.replace(x.b, successor)
		testbed.Until(t, "the successor serves", func() bool { return successor.Info("cluster_state") == "ok" })
		lost := 0
		for i := range d.Count {
			if source.Do("GET", d.Key(i)) != d.Value(i) && successor.Do("GET", d.Key(i)) != d.Value(i) {
				lost++
			}
		}
		equal(t, "the keys on neither side", lost, 0)
		o.exits(1)
	})
}

// A restart reorders the keys, so the SCAN cursor then means something else.
func TestImportFromASourceThatRestartsFails(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	source, d := standalone(t, testbed.Config{}, 4000)
	source.Do("SAVE")
	// While ctl talks to the cluster, so that no request to the source fails.
	once(d.Count/2, restores, func() {
		source.Kill()
		source.Start()
	}).run(t, x.importFrom(source)...).exits(1, source.Addr())
	ctl(t, x.importFrom(source)...).exits(0)
	x.RequireIntact(d)
}

func TestImportFailsIfItCannotSeeTheSourcesFunctions(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	source, d := standalone(t, testbed.Config{}, 10)
	hasFunctions := source.Build.AtLeast(7, 0)
	if hasFunctions {
		source.Do("FUNCTION", "LOAD", "#!lua name=greetings\nredis.register_function('hello', function() return 1 end)")
		source.Do("ACL", "SETUSER", "default", "-function")
		ctl(t, x.importFrom(source)...).exits(1)
		source.Do("ACL", "SETUSER", "default", "+function")
	}
	ctl(t, x.importFrom(source)...).exits(0)
	x.RequireIntact(d)
	if hasFunctions {
		equal(t, "the cluster has the library", strings.Contains(x.b.Do("FUNCTION", "LIST"), "greetings"), true)
	}
}
