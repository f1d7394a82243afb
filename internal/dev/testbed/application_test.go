package testbed

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
)

// sabotage is a way to damage a key of one role.
type sabotage struct {
	name, role string
	absent     bool // it needs a key that the application has deleted
	command    []any
	isEviction bool // a cache may do the same
}

var sabotages = []sabotage{
	{name: "lost key", role: "value", command: []any{"DEL"}, isEviction: true},
	{name: "revived key", role: "flag", absent: true, command: []any{"SET", 1}},
	{name: "stale value", role: "counter", command: []any{"DECR"}},
	{name: "lost field", role: "hash", command: []any{"HDEL", "a"}},
	{name: "lost item", role: "queue", command: []any{"RPOP"}},
	{name: "lost expiry", role: "session", command: []any{"PERSIST"}},
	{name: "early expiry", role: "session", command: []any{"EXPIRE", 600}},
	{name: "late expiry", role: "session", command: []any{"EXPIRE", 7200}},
	{name: "lost pending entry", role: "stream", command: []any{"XACK", "group", "1-0"}},
	{name: "lost entry", role: "stream", command: []any{"XDEL", "2-0"}},
}

// suits reports whether the sabotage would change the key, and leave something of it.
func (s sabotage) suits(k *key) bool {
	if !strings.Contains(k.name, ":"+s.role+":") || len(k.possible) > 1 {
		return false
	}
	switch v := k.latest(); v.kind {
	case "hash":
		return v.fields["a"] > 0 && len(v.fields) > 1
	case "list":
		return len(v.items) > 1
	case "stream":
		return v.delivered > 0 && v.acknowledged == 0
	default:
		return v.exists() != s.absent
	}
}

func damagedKeys(a *Application) (names []string) {
	for _, d := range a.Damage() {
		names = append(names, d.Key)
	}
	return names
}

func (a *Application) awaitWrites(count int) {
	acknowledged := func() int {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.Acknowledged
	}
	goal := acknowledged() + count
	Until(a.t, "the application writes", func() bool { return acknowledged() >= goal })
}

func TestApplicationNoticesSabotage(t *testing.T) {
	t.Parallel()
	c := Form(t, Shape{Primaries: 2})
	for seed, isCache := range []bool{false, true} {
		a := c.Write(Workload{Seed: uint64(seed), Cache: isCache})
		a.Verify()
		var used, want []string
		for _, s := range sabotages {
			i := slices.IndexFunc(a.keys, func(k *key) bool { return s.suits(k) && !slices.Contains(used, k.name) })
			name := a.keys[i].name
			c.OwnerOf(slot.ForKey(name)).Do(slices.Insert(slices.Clone(s.command), 1, any(name))...)
			used = append(used, name)
			if !isCache || !s.isEviction {
				want = append(want, name)
			}
			got := damagedKeys(a)
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("cache %v, after a %s: got damage to %v, want %v", isCache, s.name, got, want)
			}
		}
		a.Remove()
		for _, s := range c.Servers {
			if left := s.Do("DBSIZE"); left != "0" {
				t.Fatalf("%s keys are left", left)
			}
		}
	}
}

func TestApplicationNoticesALossThatItThenOverwrites(t *testing.T) {
	t.Parallel()
	c := Form(t, Shape{Primaries: 2})
	a := c.Write(Workload{Rate: 5000, Slots: slot.Of(0)})
	owner, other, victim := c.Servers[0], c.Servers[1], a.keys[0].name
	resume := a.Pause()
	paused := time.Now()
	owner.Do("DEL", victim)
	resumed := time.Now()
	resume()
	Until(t, "the key is written again", func() bool { return owner.Do("EXISTS", victim) == "1" })
	if got := damagedKeys(a); !slices.Equal(got, []string{victim}) {
		t.Fatalf("got damage to %v, want %s", got, victim)
	}

	if n := a.WritesSentTo(owner, paused, resumed); n != 0 {
		t.Fatalf("%d writes in a pause", n)
	}
	if n := a.WritesSentTo(other, time.Time{}, time.Now()); n != 0 {
		t.Fatalf("%d writes on a server that only redirects", n)
	}
	if a.WritesSentTo(owner, resumed, time.Now()) == 0 {
		t.Fatal("no write after the pause")
	}
	a.ForgetWrites(other, time.Time{}, time.Now())
	a.ForgetWrites(owner, paused, resumed)
	if len(a.Damage()) != 1 {
		t.Fatal("the key is excused by writes that were not to it")
	}
	a.ForgetWrites(owner, time.Time{}, paused)
	a.Verify()
}

func TestApplicationRidesOutHarmlessEvents(t *testing.T) {
	t.Parallel()
	c := Form(t, Shape{Primaries: 2, Replicas: 1})
	a := c.Write(Workload{Rate: 5000, Timeout: 200 * time.Millisecond})
	primary := c.Servers[0]
	replica := c.ReplicaOf(primary)

	primary.Freeze() // leaves commands in doubt
	Until(t, "a write times out", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.Failed > 0
	})
	primary.Thaw()
	replica.Kill() // it must come back with the user
	replica.Start()
	c.Settle()
	for _, s := range c.Servers { // or its vote would be lost
		isLinked := func() bool { return !strings.Contains(s.Do("CLUSTER", "NODES"), "disconnected") }
		Until(t, "the links are up", isLinked)
	}
	c.FailOver(replica)
	c.AwaitRoles(2)
	primary.Kill() // the subscriber must find another server
	a.awaitWrites(5000)
	a.Verify()

	if users := c.Add(Config{}).Do("ACL", "USERS"); !strings.Contains(users, ApplicationUser) {
		t.Fatalf("a new server has the users %s", users)
	}
}

func TestApplicationOnAFullCache(t *testing.T) {
	t.Parallel()
	c := Form(t, Shape{Primaries: 2, Replicas: 1})
	c.FillCache("allkeys-random")
	a := c.Write(Workload{Rate: 5000, Cache: true})
	for round := range 10 {
		c.Load(Strings{Prefix: strings.Repeat("more", 1+round), Count: 2000, Size: 500})
		a.awaitWrites(300)
	}
	a.Verify()
	a.load.Cache = false
	if len(a.Damage()) == 0 {
		t.Fatal("none of the application's keys was evicted")
	}
}

func TestApplicationNoticesThatItIsLockedOut(t *testing.T) {
	t.Parallel()
	DefaultBuild(t)
	err := Within(func(s *Scope) {
		c := Form(s, Shape{Primaries: 1})
		a := c.Write(Workload{})
		c.Servers[0].Do("ACL", "DELUSER", ApplicationUser)
		Until(s, "a login fails", func() bool { return a.router.loginError() != nil })
		a.Verify()
	})
	if err == nil || !strings.Contains(err.Error(), "locked out") {
		t.Fatalf("got %v", err)
	}
}
