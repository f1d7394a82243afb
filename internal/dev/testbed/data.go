package testbed

import (
	"encoding/binary"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// Strings is numbered keys whose values follow from their names, so any number can be checked.
type Strings struct {
	Prefix      string
	Count, Size int
}

// Key is the i-th key's name.
func (d Strings) Key(i int) string { return d.Prefix + strconv.Itoa(i) }

// Value is the i-th key's value. It does not compress.
func (d Strings) Value(i int) string {
	value := make([]byte, 0, d.Size+8)
	for state := uint64(i)*0x9E3779B97F4A7C15 + 1; len(value) < d.Size; {
		state = state*6364136223846793005 + 1442695040888963407
		value = binary.BigEndian.AppendUint64(value, state^state>>29)
	}
	return string(value[:d.Size])
}

// entry is one key of a Strings.
type entry struct {
	*Strings
	i int
}

// byOwner hands the keys to visit in batches, with the server that claims their slots.
func (c *Cluster) byOwner(data []Strings, visit func(*Server, []entry)) {
	c.t.Helper()
	var owners [slot.Count]*Server
	for _, s := range c.Primaries() {
		for x := range s.Slots().Each() {
			owners[x] = s
		}
	}
	batches := map[*Server][]entry{}
	for _, d := range data {
		batchSize := max(1, min(5000, (4<<20)/max(d.Size, 1)))
		for i := range d.Count {
			s := owners[slot.ForKey(d.Key(i))]
			if s == nil {
				c.t.Fatalf("nobody owns the slot of %s", d.Key(i))
			}
			if batches[s] = append(batches[s], entry{&d, i}); len(batches[s]) >= batchSize {
				visit(s, batches[s])
				delete(batches, s)
			}
		}
	}
	for s, batch := range batches {
		visit(s, batch)
	}
}

// Load writes the keys, and returns them.
func (c *Cluster) Load(d Strings) Strings {
	c.t.Helper()
	c.load([]Strings{d})
	return d
}

func (c *Cluster) load(data []Strings) {
	c.t.Helper()
	c.byOwner(data, func(s *Server, batch []entry) {
		commands := make([][]any, len(batch))
		for j, e := range batch {
			commands[j] = []any{"SET", e.Key(e.i), e.Value(e.i)}
		}
		s.Pipe(commands)
	})
}

// RequireIntact fails unless the cluster is whole and each key's owner has its value.
func (c *Cluster) RequireIntact(data ...Strings) {
	c.t.Helper()
	c.RequireWhole()
	var wrong []string
	c.byOwner(data, func(s *Server, batch []entry) {
		commands := make([][]any, len(batch))
		for j, e := range batch {
			commands[j] = []any{"GET", e.Key(e.i)}
		}
		for j, reply := range s.Pipe(commands) {
			if e := batch[j]; reply.(*redis.Cmd).Val() != e.Value(e.i) {
				wrong = append(wrong, e.Key(e.i))
			}
		}
	})
	if len(wrong) > 0 {
		c.t.Fatalf("%d keys are missing or changed: %s", len(wrong), text.List(wrong))
	}
}

// Readable lists the keys that a client gets the right value for, through any open slots.
func (c *Cluster) Readable(d Strings) (readable []int) {
	client := c.Client(0, 5*time.Second)
	for i := range d.Count {
		if value, _ := client.Do("GET", d.Key(i)); value == d.Value(i) {
			readable = append(readable, i)
		}
	}
	return readable
}

// Missing is the slots of the keys that a client finds absent or changed. Unlike Readable, it
// waits out errors, so that an outage does not pass for a loss.
func (c *Cluster) Missing(data ...Strings) (slots slot.Set) {
	c.t.Helper()
	client := c.Client(0, 5*time.Second)
	for _, d := range data {
		keys := make([]string, d.Count)
		for i := range keys {
			keys[i] = d.Key(i)
		}
		values := client.doAll("GET", keys)
		for i, key := range keys {
			value, answered := values[key]
			if !answered {
				Eventually(c.t, func() (err error) {
					value, err = client.Do("GET", key)
					return err
				})
			}
			if value != d.Value(i) {
				slots = slots.Union(slot.Of(slot.ForKey(key)))
			}
		}
	}
	return slots
}

var tags = sync.OnceValue(func() (tags [slot.Count]string) {
	for i, found := 0, 0; found < slot.Count; i++ {
		if tag := "{" + strconv.FormatInt(int64(i), 36) + "}"; tags[slot.ForKey(tag)] == "" {
			tags[slot.ForKey(tag)], found = tag, found+1
		}
	}
	return tags
})

// Tag is a prefix that puts a key in the slot.
func Tag(x slot.Slot) string { return tags()[x] }

// Fill writes count small keys into each of the slots, and returns them by slot.
func (c *Cluster) Fill(slots slot.Set, count int) (data []Strings) {
	c.t.Helper()
	for x := range slots.Each() {
		data = append(data, Strings{Tag(x) + "k", count, 16})
	}
	c.load(data)
	return data
}
