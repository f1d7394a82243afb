package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// restarter is a service manager for a cluster's servers. Its command asks for a restart through
// a file, since the servers have to stay children of the test.
type restarter struct {
	t       *testing.T
	cluster *testbed.Cluster
	dir     string
	// whileDown changes a server between its two processes.
	whileDown func(*testbed.Server)
	restarted []*testbed.Server
	asPrimary int
}

func newRestarter(t *testing.T, c *testbed.Cluster) *restarter {
	return &restarter{t: t, cluster: c, dir: t.TempDir(), whileDown: func(*testbed.Server) {}}
}

// command leaves a process behind that holds its output, as a daemon would.
func (r *restarter) command() string {
	return fmt.Sprintf(`cd '%s'; echo "asking for $CTL_NODE_PORT"; echo "$CTL_NODE_HOST:$CTL_NODE_PORT $CTL_NODE_ID" >new; mv new request; `+
		`while [ -e request ]; do sleep 0.05; done; (while [ -d '%[1]s' ]; do sleep 1; done) &`, r.dir)
}

// during serves requests for as long as run takes.
func (r *restarter) during(run func() outcome) outcome {
	ended := make(chan outcome, 1)
	go func() {
		defer close(ended)
		ended <- run()
	}()
	for request := filepath.Join(r.dir, "request"); ; {
		select {
		case o := <-ended:
			o.t = r.t
			return o
		case <-time.After(20 * time.Millisecond):
		}
		if content, err := os.ReadFile(request); err == nil {
			addr, id, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
			s := r.cluster.Servers[slices.Index(r.cluster.Addrs(), addr)]
			equal(r.t, "the node's id", id, s.ID())
			if r.restarted = append(r.restarted, s); s.IsPrimary() {
				r.asPrimary++
			}
			s.Kill()
			r.whileDown(s)
			s.Start()
			must(r.t, os.Remove(request))
		}
	}
}

func (r *restarter) roll(command string, flags ...string) outcome {
	args := append([]string{"roll", r.cluster.Addr(), "--yes", "--exec", command}, flags...)
	return r.during(func() outcome { return ctl(r.t, args...) })
}

// requireRolled checks that each server restarted once, none as a primary, and that the first ones lead again.
func (r *restarter) requireRolled(primaries int) {
	r.t.Helper()
	equal(r.t, "restarts", len(r.restarted), len(r.cluster.Servers))
	equal(r.t, "restarts of primaries", r.asPrimary, 0)
	for i, s := range r.cluster.Servers {
		equal(r.t, s.Addr()+" restarted", slices.Contains(r.restarted, s), true)
		equal(r.t, s.Addr()+" is a primary", s.IsPrimary(), i < primaries)
	}
}

func TestRollRestartsEveryNode(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	data, r := x.Fill(slotsOfA.Head(20), 10), newRestarter(t, x.Cluster)
	r.roll("").exits(2, "needs --exec")
	r.roll("true", "--started-before", "noon").exits(2, "is not a time")
	r.roll(r.command(), "--simulate").exits(0, r.command(), "restart "+x.a.Addr(), "nothing was changed")
	open(x.a, x.b, 100)
	r.roll(r.command()).exits(4, "not healthy")
	stabilise(100, x.a, x.b)
	r.roll("echo broken; exit 3").exits(1, "broken", "exit status 3", "--started-before")
	r.roll("true", "--wait", "2s").exits(1, "still the same process")
	r.roll("sleep 60", "--exec-timeout", "100ms").exits(1, "was stopped after")
	equal(t, "restarts so far", len(r.restarted), 0)

	app := x.Write(testbed.Workload{Seed: 1})
	o := r.roll(r.command(), "--json").exits(0, `"changed": true`, "asking for").lacks("not healthy")
	o.json()
	app.Verify()
	r.requireRolled(3)
	x.RequireIntact(data...)
}

func TestRollUpgradesAndContinues(t *testing.T) {
	t.Parallel()
	older, newer := testbed.OlderAndNewer(t)
	c := testbed.Form(t, testbed.Shape{Config: testbed.Config{Build: older}, Primaries: 2, Replicas: 2})
	data, r := c.Fill(slotsOfA.Head(20), 10), newRestarter(t, c)
	r.whileDown = func(s *testbed.Server) { s.Build = newer }
	app := c.Write(testbed.Workload{Seed: 2})

	// It stops at the worst time: a newer replica leads, and the old primary has yet to restart.
	failing := fmt.Sprintf(`[ "$CTL_NODE_ID" != %s ] || exit 1; %s`, c.Servers[0].ID(), r.command())
	advice := r.roll(failing, "--json").exits(1).json().Advice
	equal(t, "the old primary leads", c.Servers[0].IsPrimary(), false)
	cutoff := regexp.MustCompile(`--started-before '?([^ ']+)`).FindStringSubmatch(advice)[1]
	r.roll(r.command(), "--started-before", cutoff).exits(0, "Skip")
	r.roll(r.command(), "--started-before", cutoff, "--json").exits(0, `"changed": false`)
	app.Verify()
	r.requireRolled(2)
	c.RequireIntact(data...)
}

func TestRollFollowsANodeToANewAddress(t *testing.T) {
	t.Parallel()
	c := testbed.Form(t, testbed.Shape{Primaries: 1, Replicas: 1})
	data, r := c.Fill(slotsOfA.Head(20), 10), newRestarter(t, c)
	r.whileDown = func(s *testbed.Server) {
		s.Port = testbed.ReservePort(t)
		if s.Announced = s.Port; s.Build.AtLeast(7, 0) { // older ones cannot choose the address that peers see
			s.Host = "127.0.0.9"
		}
	}
	r.roll(r.command(), "--wait", "1m").exits(0)
	r.requireRolled(1)
	c.RequireIntact(data...)
}

func TestRollOfAPrimaryWithNoReplica(t *testing.T) {
	t.Parallel()
	for setting, value := range map[string]string{"save": "3600 1", "appendonly": "yes"} {
		parallel(t, setting, func(t *testing.T) {
			c := testbed.Form(t, testbed.Shape{Primaries: 1})
			s, data, r := c.Servers[0], c.Fill(slotsOfA.Head(20), 10), newRestarter(t, c)
			r.roll(r.command()).exits(4, "--accept-downtime")
			r.roll(r.command(), "--accept-downtime").exits(4, "would come back empty")
			equal(t, "restarts so far", len(r.restarted), 0)

			_, changing := documentedRules(t, s.Build)
			user := "roller on >s3cret-of-roll" + changing + " +bgsave +client|pause +client|unpause"
			s.Lines = []string{setting + " " + value, "user " + user}
			s.Do("CONFIG", "SET", setting, value)
			setUser := []any{"ACL", "SETUSER"}
			for _, word := range strings.Fields(user) {
				setUser = append(setUser, word)
			}
			s.Do(setUser...)
			app := c.Write(testbed.Workload{Seed: 3})
			r.roll(r.command(), "--accept-downtime", "--user", "roller", "--pass", "s3cret-of-roll").exits(0, "DOWNTIME")
			app.Verify()
			c.RequireIntact(data...)

			r.whileDown = func(s *testbed.Server) {
				for _, name := range []string{"dump.rdb", "appendonly.aof", "appendonlydir"} {
					must(t, os.RemoveAll(filepath.Join(s.Dir, name)))
				}
			}
			r.roll(r.command(), "--accept-downtime").exits(1, "came back without", "Stopped with 0 of")
		})
	}
}

func TestRollThatIsKilledEndsWithItsPrintedCommand(t *testing.T) {
	t.Parallel()
	c := testbed.Form(t, testbed.Shape{Primaries: 1, Replicas: 1})
	data, r := c.Fill(slotsOfA.Head(20), 10), newRestarter(t, c)
	// Both nodes have then restarted, so only the printed command knows which was the primary.
	command := fmt.Sprintf(`[ "$CTL_NODE_ID" != %s ] || trap 'kill -9 $PPID' EXIT; %s`, c.Servers[0].ID(), r.command())
	killed := r.during(newProcess(t, "roll", c.Addr(), "--yes", "--exec", command).start().wait).exits(-1)
	equal(t, "the old primary leads", c.Servers[0].IsPrimary(), false)
	rest := regexp.MustCompile(`continue it with:\n  (.*)`).FindStringSubmatch(killed.stderr)[1]
	shell(t, t.TempDir(), rest).exits(0, "Skip 2 nodes")
	r.requireRolled(1)
	c.RequireIntact(data...)
}

func TestRollStopsWhenARestartCostsKeys(t *testing.T) {
	t.Parallel()
	data := testbed.Strings{Prefix: testbed.Tag(1), Count: 1000, Size: 5000}
	parallel(t, "the command restarts the primary too", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{Replicas: 1})
		x.Load(data)
		r, replica := newRestarter(t, x.Cluster), x.ReplicaOf(x.a)
		r.whileDown = func(s *testbed.Server) {
			if s == replica {
				x.a.Kill()
				x.a.Start()
			}
		}
		r.roll(r.command()).exits(1, x.a.Addr()+" restarted unexpectedly")
	})
	parallel(t, "a lone primary comes back with a lower maxmemory", func(t *testing.T) {
		c := testbed.Form(t, testbed.Shape{Config: testbed.Config{Lines: []string{"save 3600 1"}}, Primaries: 1})
		c.Load(data)
		r := newRestarter(t, c)
		r.whileDown = func(s *testbed.Server) { s.Lines = append(s.Lines, "maxmemory 4mb", "maxmemory-policy allkeys-lru") }
		r.roll(r.command(), "--accept-downtime").exits(1, "came back without", "Stopped with 0 of")
	})
}

func TestRollShowsNoPasswordOfItsCommand(t *testing.T) {
	t.Parallel()
	c := testbed.Form(t, testbed.Shape{Primaries: 1, Replicas: 1})
	for password, command := range map[string]string{
		"Own-s3cret":   "echo 'Own-s3cret'; exit 3", // which only its being ctl's own password gives away
		"Other-s3cret": "true -a Other-s3cret; exit 3",
		"hunter":       "true --pass hunter; exit 3",
	} {
		w := &wire{env: map[string]string{"REDISCLI_AUTH": "Own-s3cret"}}
		w.run(t, "roll", c.Addr(), "--user", "default", "--yes", "--exec", command).exits(1, "exit status 3", "***").lacks(password)
		w.run(t, "roll", c.Addr(), "--user", "default", "--simulate", "--json", "--exec", command).exits(0, "***").lacks(password)
	}
}
