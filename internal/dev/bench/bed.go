package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// bed is a case's cluster. It is loaded once, and restarts from its saved files between runs.
type bed struct {
	t        testbed.T
	cluster  *testbed.Cluster
	data     []family
	readOnly bool
	isUsed   bool
	loaded   census
	topology [][]byte // each server's nodes.conf
	clients  [senders]*testbed.Client
	counts   [counterCount]int64
}

type census struct{ keys, expiring int }

func prepare(t testbed.T, c benchCase) *bed {
	b := &bed{t: t, cluster: testbed.Form(t, c.shape), readOnly: c.readOnly}
	b.data = append(slices.Clone(c.data), family{
		counterCount, counterKey,
		func(w *wire, key string, _ int) { w.send("SET", key, "0") },
		func(key string, i int) []read { return []read{{[]any{"GET", key}, strconv.FormatInt(b.counts[i], 10)}} },
	})
	b.load()
	want := 0
	for _, f := range b.data {
		want += f.count
	}
	if b.loaded = b.census(); b.loaded.keys != want {
		t.Fatalf("loaded %d keys of %d", b.loaded.keys, want)
	}
	if !b.readOnly {
		b.save()
	}
	if c.source != nil {
		b.data, b.loaded.keys = append(b.data, c.incoming...), b.loaded.keys+c.source.prepare(b, c)
	}
	b.connect()
	return b
}

func (b *bed) owners() (owners [slot.Count]*testbed.Server) {
	for _, s := range b.cluster.Primaries() {
		for x := range s.Slots().Each() {
			owners[x] = s
		}
	}
	return owners
}

func (b *bed) load() {
	owners, wires := b.owners(), map[*testbed.Server]*wire{}
	for _, s := range b.cluster.Primaries() {
		w, err := dial(s.Direct())
		b.must(err)
		b.t.Cleanup(w.close)
		wires[s] = w
		w.send("CLIENT", "REPLY", "OFF")
	}
	for _, f := range b.data {
		for i := range f.count {
			key := f.key(i)
			f.write(wires[owners[slot.ForKey(key)]], key, i)
		}
	}
	for s, w := range wires {
		w.send("CLIENT", "REPLY", "ON")
		w.send("WAIT", strconv.FormatInt(s.Number("connected_slaves"), 10), "60000")
		b.must(w.acknowledge(2))
		w.close()
	}
}

func (b *bed) must(err error) {
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

// save keeps each snapshot under a second name, because a full sync replaces dump.rdb.
func (b *bed) save() {
	var group errgroup.Group
	for _, s := range b.cluster.Servers {
		s.Do("CLUSTER", "SAVECONFIG")
		nodes, err := os.ReadFile(filepath.Join(s.Dir, "nodes.conf"))
		b.must(err)
		b.topology = append(b.topology, nodes)
		s.Do("CONFIG", "SET", "rdbcompression", "no")
		group.Go(func() error { return s.Try("SAVE").Err() })
	}
	b.must(group.Wait())
	for _, s := range b.cluster.Servers {
		s.Do("CONFIG", "SET", "rdbcompression", "yes")
		b.must(os.Link(filepath.Join(s.Dir, "dump.rdb"), filepath.Join(s.Dir, "loaded.rdb")))
	}
}

// reset puts the cluster back as it was loaded, unless it still is.
func (b *bed) reset() {
	if b.readOnly || !b.isUsed {
		b.isUsed = true
		return
	}
	for _, s := range b.cluster.Servers {
		s.Kill()
	}
	for i, s := range b.cluster.Servers {
		dump := filepath.Join(s.Dir, "dump.rdb")
		b.must(os.RemoveAll(dump))
		b.must(os.Link(filepath.Join(s.Dir, "loaded.rdb"), dump))
		b.must(os.WriteFile(filepath.Join(s.Dir, "nodes.conf"), b.topology[i], 0o600))
		s.Launch()
	}
	for _, s := range b.cluster.Servers {
		testbed.Until(b.t, "the snapshot is loaded", func() bool { return s.Info("loading") == "0" })
	}
	b.cluster.Settle()
	clear(b.counts[:])
	b.connect()
}

// connect has each sender learn where its counters are, so that a run does not start with redirects.
func (b *bed) connect() {
	for i := range b.clients {
		b.clients[i] = b.cluster.Client(0, time.Minute)
	}
	for i := range counterCount {
		_, err := b.clients[i%senders].Do("GET", counterKey(i))
		b.must(err)
	}
}

func (b *bed) census() (total census) {
	for _, s := range b.cluster.Primaries() {
		var own census
		_, _ = fmt.Sscanf(s.Info("db0"), "keys=%d,expires=%d", &own.keys, &own.expiring) // an empty node has no such line
		total = census{total.keys + own.keys, total.expiring + own.expiring}
	}
	return total
}

// verify counts the keys, and reads back a sample of each family: all of one as small as the counters.
func (b *bed) verify() {
	b.cluster.Settle()
	// A Redis source deletes an atomic job's keys in the background.
	testbed.Eventually(b.t, func() error {
		if now := b.census(); now != b.loaded {
			return fmt.Errorf("the cluster holds %+v, but was loaded with %+v", now, b.loaded)
		}
		return nil
	})
	b.cluster.RequireWhole()
	for _, s := range b.cluster.Primaries() {
		if s.Slots().Empty() {
			b.t.Fatalf("%s was given no slots", s.Addr())
		}
	}
	const batchSize = 2000
	owners, batches := b.owners(), map[*testbed.Server][]read{}
	for _, f := range b.data {
		step := max(1, f.count/counterCount)
		if *verifyAll {
			step = 1
		}
		for i := 0; i < f.count; i += step {
			key := f.key(i)
			s := owners[slot.ForKey(key)]
			if batches[s] = append(batches[s], f.reads(key, i)...); len(batches[s]) >= batchSize {
				b.readBack(s, batches[s])
				delete(batches, s)
			}
		}
	}
	for s, batch := range batches {
		b.readBack(s, batch)
	}
}

func (b *bed) readBack(s *testbed.Server, batch []read) {
	commands := make([][]any, len(batch))
	for i, r := range batch {
		commands[i] = r.command
	}
	for i, reply := range s.Pipe(commands) {
		if got := fmt.Sprint(reply.(*redis.Cmd).Val()); got != batch[i].want {
			b.t.Fatalf("%v gives %.60q instead of %.60q", batch[i].command, got, batch[i].want)
		}
	}
}
