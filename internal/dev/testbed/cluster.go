package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Shape is the nodes of a cluster.
type Shape struct {
	Config
	Primaries int        // with even shares, unless Slots gives them
	Slots     []slot.Set // of each primary
	Empty     int        // further primaries, with no slots
	Replicas  int        // of each primary, empty ones too
	IDs       []string   // of the first nodes, instead of random ones
	Hosts     []string   // of each node in turn, repeating
	Builds    []Build    // likewise, instead of Config's
}

// Cluster is servers that have met. Primaries come first, then their replicas in the same order.
type Cluster struct {
	Servers []*Server
	t       T
	routers []*router // of its applications
}

// StartAll starts count servers that have not met.
func StartAll(t T, c Config, count int, hosts ...string) *Cluster {
	t.Helper()
	return startAll(t, Shape{Config: c, Hosts: hosts}, count)
}

func startAll(t T, shape Shape, count int) *Cluster {
	t.Helper()
	cluster, c := &Cluster{t: t}, shape.Config
	for i := range count {
		if len(shape.Hosts) > 0 {
			c.Host = shape.Hosts[i%len(shape.Hosts)]
		}
		if len(shape.Builds) > 0 {
			c.Build = shape.Builds[i%len(shape.Builds)]
		}
		cluster.Servers = append(cluster.Servers, Start(t, c))
	}
	return cluster
}

// Form starts a cluster, and returns when it is healthy.
func Form(t T, shape Shape) *Cluster {
	t.Helper()
	for i := range shape.Primaries {
		boundary := func(i int) slot.Slot { return slot.Slot((2*i*slot.Count + shape.Primaries) / (2 * shape.Primaries)) }
		shape.Slots = append(shape.Slots, slot.Span(boundary(i), boundary(i+1)-1))
	}
	shards := len(shape.Slots) + shape.Empty
	c := startAll(t, shape, shards*(1+shape.Replicas))
	for i, id := range shape.IDs {
		c.Servers[i].rename(id)
	}
	for i, s := range c.Servers {
		s.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < len(shape.Slots) {
			claim := []any{"CLUSTER", "ADDSLOTS"}
			for x := range shape.Slots[i].Each() {
				claim = append(claim, int(x))
			}
			s.Do(claim...)
		}
	}
	c.awaitAgreement()
	for i, s := range c.Servers[shards:] {
		s.Do("CLUSTER", "REPLICATE", c.Servers[i%shards].ID())
	}
	c.Settle()
	return c
}

func (s *Server) rename(id string) {
	s.Kill()
	own := id + " :0@0 myself,master - 0 0 0 connected\nvars currentEpoch 0 lastVoteEpoch 0\n"
	if err := os.WriteFile(filepath.Join(s.Dir, "nodes.conf"), []byte(own), 0o600); err != nil {
		s.t.Fatalf("%v", err)
	}
	s.Start()
}

// Add starts another server that has met nobody.
func (c *Cluster) Add(config Config) *Server {
	s := Start(c.t, config)
	c.Servers = append(c.Servers, s)
	for _, r := range c.routers {
		s.admit(r)
	}
	return s
}

// Addr is the first running server's address.
func (c *Cluster) Addr() string { return c.Running()[0].Addr() }

// Addrs is every server's address.
func (c *Cluster) Addrs() (addrs []string) {
	for _, s := range c.Servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// Running is the servers that have not been killed.
func (c *Cluster) Running() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool { return !s.Running() })
}

// Primaries is the running primaries.
func (c *Cluster) Primaries() []*Server {
	return slices.DeleteFunc(c.Running(), func(s *Server) bool { return !s.IsPrimary() })
}

// ReplicaOf is a running replica of the primary, or nil.
func (c *Cluster) ReplicaOf(primary *Server) *Server {
	for _, s := range c.Running() {
		if s.Info("master_port") == strconv.Itoa(primary.Announced) {
			return s
		}
	}
	return nil
}

// OwnerOf is the running primary that claims the slot.
func (c *Cluster) OwnerOf(x slot.Slot) *Server {
	c.t.Helper()
	for _, s := range c.Primaries() {
		if s.Slots().Has(x) {
			return s
		}
	}
	c.t.Fatalf("nobody owns slot %d", x)
	return nil
}

// disagreements is the pairs in which the first has not learned what the second says of itself.
func (c *Cluster) disagreements() (pairs [][2]*Server) {
	servers := c.Running()
	views := make([]*topology.View, len(servers))
	for i, s := range servers {
		views[i] = s.View()
	}
	for i, view := range views {
		for j, other := range views {
			belief, truth := view.Member(other.Self), other.Me()
			if belief == nil || belief.Failing() || belief.Primary != truth.Primary || !belief.Slots.Equal(truth.Slots) {
				pairs = append(pairs, [2]*Server{servers[i], servers[j]})
			}
		}
	}
	return pairs
}

func (c *Cluster) awaitAgreement() {
	c.t.Helper()
	Eventually(c.t, func() error {
		pairs := c.disagreements()
		for _, pair := range pairs {
			pair[1].Do("CLUSTER", "MEET", pair[0].Host, pair[0].Announced, pair[0].View().Me().Bus)
		}
		if len(pairs) == 0 {
			return nil
		}
		time.Sleep(100*time.Millisecond + time.Duration(len(pairs))*time.Millisecond)
		return fmt.Errorf("%s has not caught up with %s", pairs[0][0].Addr(), pairs[0][1].Addr())
	})
}

// Settle waits until the running servers agree and serve, and their replicas are in sync.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.awaitAgreement()
	c.awaitService()
}

// Rejoin restarts a crashed primary, empty, as a replica of the node that has replaced it. Left
// alone, it would follow whoever took its last slot, or nobody.
func (c *Cluster) Rejoin(old, successor *Server) {
	c.t.Helper()
	_ = os.Remove(filepath.Join(old.Dir, "dump.rdb"))
	if file := filepath.Join(old.Dir, "nodes.conf"); old.Build.IsValkey { // as docs/safety.md says to
		content, _ := os.ReadFile(file)
		_ = os.WriteFile(file, regexp.MustCompile(` \[\d+-<-\w+\]`).ReplaceAll(content, nil), 0o600)
	}
	old.Start()
	Eventually(c.t, func() error {
		if err := old.Try("CLUSTER", "REPLICATE", successor.ID()).Err(); err != nil {
			return fmt.Errorf("%w\n%s%s", err, old.Do("CLUSTER", "NODES"), old.Log())
		}
		return nil
	})
}

// AwaitRoles waits until failovers are over and replicas in sync, whatever state the slots are in.
func (c *Cluster) AwaitRoles(primaries int) {
	c.t.Helper()
	Until(c.t, "the old primaries step down", func() bool { return len(c.Primaries()) == primaries })
	for _, s := range c.Running() {
		Until(c.t, s.Addr()+" is in sync", func() bool { return s.Info("master_link_status") != "down" })
	}
}

func (c *Cluster) awaitService() {
	c.t.Helper()
	for _, s := range c.Running() {
		Until(c.t, s.Addr()+" serves", func() bool {
			return s.Info("cluster_state") == "ok" && s.Info("master_link_status") != "down" && !strings.Contains(s.Do("CLUSTER", "NODES"), "handshake")
		})
	}
}

// RequireWhole fails unless, right now, all views agree, each slot has one owner, none is open,
// and no primary holds a key outside its slots.
func (c *Cluster) RequireWhole() {
	c.t.Helper()
	if pairs := c.disagreements(); len(pairs) > 0 {
		c.t.Fatalf("%s has not caught up with %s:\n%s", pairs[0][0].Addr(), pairs[0][1].Addr(), pairs[0][0].Do("CLUSTER", "NODES"))
	}
	var covered slot.Set
	for _, s := range c.Primaries() {
		me := s.View().Me()
		if !me.Marked().Empty() || covered.Overlaps(me.Slots) {
			c.t.Fatalf("%s has open or shared slots:\n%s", s.Addr(), s.Do("CLUSTER", "NODES"))
		}
		covered = covered.Union(me.Slots)
		s.requireNoStrays(me.Slots)
	}
	if covered.Len() != slot.Count {
		c.t.Fatalf("nobody owns %s", slot.All().Minus(covered).Phrase())
	}
}

func (s *Server) requireNoStrays(owned slot.Set) {
	s.t.Helper()
	if s.Do("DBSIZE") == "0" {
		return
	}
	commands := [][]any{{"MULTI"}, {"DBSIZE"}}
	for x := range owned.Each() {
		commands = append(commands, []any{"CLUSTER", "COUNTKEYSINSLOT", int(x)})
	}
	replies := s.Pipe(append(commands, []any{"EXEC"}))
	counts, _ := replies[len(replies)-1].(*redis.Cmd).Int64Slice()
	strays := counts[0]
	for _, n := range counts[1:] {
		strays -= n
	}
	if strays != 0 {
		s.t.Fatalf("%s holds %d keys outside its slots", s.Addr(), strays)
	}
}

// Quiesce holds a primary's writes until its replica has them all, so that a crash loses none.
func (c *Cluster) Quiesce(primary, replica *Server) {
	c.t.Helper()
	primary.Do("CLIENT", "PAUSE", time.Minute.Milliseconds(), "WRITE")
	Until(c.t, "the replica has every write", func() bool {
		return replica.Info("master_link_status") == "up" && replica.Number("slave_repl_offset") >= primary.Number("master_repl_offset")
	})
}

// FailOver promotes a replica the orderly way.
func (c *Cluster) FailOver(replica *Server) {
	c.t.Helper()
	var asked time.Time
	Eventually(c.t, func() error {
		if replica.IsPrimary() {
			return nil
		}
		if time.Since(asked) > 6*time.Second && replica.Info("master_link_status") == "up" && replica.Try("CLUSTER", "FAILOVER").Err() == nil {
			asked = time.Now()
		}
		return fmt.Errorf("%s is not promoted:\n%s", replica.Addr(), replica.Log())
	})
}
