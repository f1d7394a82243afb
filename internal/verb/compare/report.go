// Package compare finds the keys in which a cluster differs from a server or another cluster.
package compare

import (
	"hash/maphash"
	"sync"

	"github.com/ctl/ctl/internal/model/topology"
)

// Kind is how a key differs.
type Kind int

// The kinds. A key has only the first that applies.
const (
	same    Kind = iota
	Missing      // only the source has it
	Extra        // only the cluster has it
	OtherValue
	OtherExpiry
	TooBig // it was not read, so it may differ
)

// Key is a key in one of the databases.
type Key struct {
	DB   topology.DB
	Name string
}

// Difference is the keys that differ in one way.
type Difference struct {
	Count int64
	First []Key
}

// Report is what a comparison found.
type Report struct {
	Compared    int64 // keys of the source
	Complete    bool  // every key of both sides was read
	Differences map[Kind]Difference
	Libraries   map[Kind][]string // names of function libraries
}

// Equal reports whether both sides certainly hold the same.
func (r *Report) Equal() bool { return r.Complete && len(r.Differences)+len(r.Libraries) == 0 }

const (
	mostNamed = 10
	// mostRemembered bounds the memory spent on not counting a key twice when a scan repeats it.
	mostRemembered = 100_000
)

// tally builds a report from any goroutine.
type tally struct {
	mu      sync.Mutex
	report  Report
	seed    maphash.Seed
	counted map[uint64]bool
}

func newTally() *tally {
	return &tally{report: Report{Differences: map[Kind]Difference{}}, seed: maphash.MakeSeed(), counted: map[uint64]bool{}}
}

func (t *tally) addCompared(keys int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Compared += int64(keys)
}

func (t *tally) add(kind Kind, key Key) {
	if kind == same {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	id := maphash.Comparable(t.seed, key)
	if t.counted[id] {
		return
	}
	if len(t.counted) < mostRemembered {
		t.counted[id] = true
	}
	d := t.report.Differences[kind]
	if d.Count++; len(d.First) < mostNamed {
		d.First = append(d.First, key)
	}
	t.report.Differences[kind] = d
}
