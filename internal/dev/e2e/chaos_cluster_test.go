package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// chaos is the cluster of one series of disturbed moves.
type chaos struct {
	trio
	random *rand.Rand
	tally  *chaosTally
	data   []testbed.Strings
	big    map[collection]string // with their digests
	// One engine for each cluster: testClassicReturn shows what mixing them can do.
	engine  string
	isCache bool
}

// inPlay is the slots that have keys and move. Each of three shards keeps one other, and a
// fourth has the rest.
var inPlay = slot.Span(0, 59)

const chaosShards = 4

// chaosAnchor is the slot that the shard never gives up.
func chaosAnchor(shard int) slot.Slot { return slot.Slot(100 + shard) }

func newChaos(t *testing.T, seed uint64, tally *chaosTally) *chaos {
	c := &chaos{trio: trio{t: t}, random: rand.New(rand.NewPCG(seed, 0)), tally: tally, engine: "classic"}
	if testbed.DefaultBuild(t).HasAtomic() && seed%2 == 0 {
		c.engine = "atomic"
	}
	// Valkey cannot evict during a job.
	c.isCache = seed%5 == 4 && (c.engine == "classic" || !testbed.DefaultBuild(t).IsValkey)
	return c
}

// form replaces the cluster with a new one.
func (c *chaos) form(builds ...testbed.Build) {
	c.discard()
	shape := withReplicas()
	shape.Builds, shape.Lines = builds, []string{"cluster-allow-replica-migration no"}
	for i := range slot.Slot(3) {
		shape.Slots = append(shape.Slots, slot.Span(i*20, i*20+19).Union(slot.Of(chaosAnchor(int(i)))))
	}
	shape.Slots = append(shape.Slots, slot.All().Minus(shape.Slots[0].Union(shape.Slots[1:]...)))
	c.trio = newTrio(c.t, shape)
	c.data = c.Fill(inPlay, 30)
	c.loadBigKeys()
	if c.isCache {
		c.fillUp()
	}
}

// fillUp keeps the three shards at their maxmemory. They evict only keys that expire, which leaves
// the others to be checked, and have enough of those to make room for all the rest.
func (c *chaos) fillUp() {
	const maxmemory, keySize = 24 << 20, 32 << 10
	for _, s := range c.Servers {
		s.LimitMemory(maxmemory, "volatile-ttl")
	}
	for shard := range 3 {
		primary, value := c.primaryOf(shard), strings.Repeat("x", keySize)
		for i := range maxmemory / keySize {
			primary.Do("SET", fmt.Sprint(testbed.Tag(chaosAnchor(shard)), "cached", i), value, "EX", 1800)
		}
		equal(c.t, "the node evicts", primary.Number("evicted_keys") > 0, true)
	}
}

// loadBigKeys gives each of the three shards a key that is copied in pieces.
func (c *chaos) loadBigKeys() {
	c.big = map[collection]string{}
	for i, kind := range []string{"hash", "zset", "list"} {
		s := slot.Slot(20*i + 10)
		key := loadCollection(c.OwnerOf(s), kind, s)
		c.big[key] = key.digest(c.t, c.Cluster)
	}
}

// requireBigKeys reads them back, but in the slots that ctl has named as lost, where it loads them again.
func (c *chaos) requireBigKeys(named slot.Set) {
	for key, digest := range c.big {
		if s := slot.ForKey(key.name); named.Has(s) {
			c.OwnerOf(s).Do("DEL", key.name)
			loadCollection(c.OwnerOf(s), key.kind, s)
		}
		equal(c.t, "the big "+key.kind, key.digest(c.t, c.Cluster), digest)
	}
}

// formMixed forms a cluster of the newer version, but for the servers with these indexes.
func (c *chaos) formMixed(old ...int) {
	older, newer := testbed.OlderAndNewer(c.t)
	builds := slices.Repeat([]testbed.Build{newer}, 2*chaosShards)
	for _, i := range old {
		builds[i] = older
	}
	c.form(builds...)
}

func (c *chaos) discard() {
	if c.Cluster != nil {
		for _, s := range c.Servers {
			s.Kill()
		}
	}
	c.Cluster = nil
}

func (c *chaos) primaryOf(shard int) *testbed.Server { return c.OwnerOf(chaosAnchor(shard)) }

// layout is each shard's slots, and then all open ones.
func (c *chaos) layout() (sets []string) {
	var marked slot.Set
	for shard := range chaosShards {
		me := c.primaryOf(shard).View().Me()
		sets, marked = append(sets, me.Slots.String()), marked.Union(me.Marked())
	}
	return append(sets, marked.String())
}

// awaitCopies returns when each replica has what its primary had at the call.
func (c *chaos) awaitCopies() {
	for _, primary := range c.Primaries() {
		replica, offset := c.ReplicaOf(primary), primary.Number("master_repl_offset")
		testbed.Until(c.t, "the replica has every key", func() bool {
			return replica.Info("master_link_status") == "up" && replica.Number("slave_repl_offset") >= offset
		})
	}
}

// restoreRoles brings back crashed servers, and waits until the shards have a primary and a
// replica each. It takes each server's partner in its shard from the order of forming.
// It gives up on a split shard: a replaced target that wakes can still take the slots of a
// handover that was waiting for it, and then stays a primary beside its successor.
func (c *chaos) restoreRoles() (split bool) {
	for i, s := range c.Servers {
		partner := c.Servers[(i+chaosShards)%len(c.Servers)]
		if !s.Running() {
			testbed.Until(c.t, "the replica is elected", partner.IsPrimary)
			c.Rejoin(s, partner)
		}
		// An old primary whose last slots went to the target, and not to its successor, stays a primary.
		testbed.Until(c.t, "the shard has one primary", func() bool {
			if !s.IsPrimary() || !partner.IsPrimary() {
				return true
			}
			for _, pair := range [][2]*testbed.Server{{s, partner}, {partner, s}} {
				if pair[0].Slots().Empty() && strings.Contains(fmt.Sprint(pair[0].Try("CLUSTER", "REPLICATE", pair[1].ID()).Err()), "must be empty") {
					split = true // it has lost its slots again, but keeps the keys of those that were open
					return true
				}
			}
			own, partners := s.Slots(), partner.Slots()
			split = !own.Empty() && !partners.Empty() && !own.Overlaps(partners)
			return split
		})
		if split {
			return true
		}
	}
	c.AwaitRoles(chaosShards)
	return false
}
