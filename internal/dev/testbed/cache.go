package testbed

import (
	"fmt"
	"slices"
)

// FillCache makes the cluster a full cache: every server has the same small maxmemory, which it
// keeps across restarts, and every primary with slots has had to evict. It returns that limit.
func (c *Cluster) FillCache(policy string) (maxMemory int64) {
	c.t.Helper()
	const room = 4 << 20
	for _, s := range c.Running() {
		maxMemory = max(maxMemory, s.Number("used_memory")+room)
	}
	for _, s := range c.Running() {
		s.LimitMemory(maxMemory, policy)
	}
	for _, s := range c.Primaries() {
		s.FillUntilItEvicts()
	}
	for _, primary := range c.Primaries() {
		if replica := c.ReplicaOf(primary); replica != nil {
			offset := primary.Number("master_repl_offset")
			Until(c.t, "the replica is full too", func() bool { return replica.Number("slave_repl_offset") >= offset })
		}
	}
	return maxMemory
}

// LimitMemory sets maxmemory and its policy, now and for restarts.
func (s *Server) LimitMemory(maxMemory int64, policy string) {
	s.t.Helper()
	settings := [][2]string{
		{"repl-backlog-size", "1mb"}, // Valkey's default would leave no room for keys
		{"maxmemory-policy", policy},
		{"maxmemory", fmt.Sprint(maxMemory)},
	}
	for _, setting := range settings {
		s.Do("CONFIG", "SET", setting[0], setting[1])
		s.Lines = append(slices.Clone(s.Lines), setting[0]+" "+setting[1])
	}
}

// FillUntilItEvicts takes up whatever room a primary has.
func (s *Server) FillUntilItEvicts() {
	s.t.Helper()
	const mostBatches, batchSize, stride, day = 1000, 100, 7919, 24 * 60 * 60
	slots := s.Slots().List()
	if len(slots) == 0 {
		return
	}
	data := Strings{Prefix: "cached:", Size: 500}
	evicted := s.Number("evicted_keys")
	for batch := range mostBatches {
		var commands [][]any
		for i := batch * batchSize; i < (batch+1)*batchSize; i++ {
			name := Tag(slots[i*stride%len(slots)]) + data.Key(i)
			commands = append(commands, []any{"SET", name, data.Value(i), "EX", day}) // for volatile policies
		}
		s.Pipe(commands)
		if s.Number("evicted_keys") > evicted {
			return
		}
	}
	s.t.Fatalf("%s evicts nothing", s.Addr())
}
