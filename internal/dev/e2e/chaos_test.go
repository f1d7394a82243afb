package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	chaosRuns = flag.Int("chaos.runs", len(chaosFaults), "how many moves TestChaos disturbs")
	chaosSeed = flag.Uint64("chaos.seed", 0, "the seed of its first cluster")
	chaosOnly = flag.String("chaos.fault", "", "the name of the one fault to use")
)

// TestChaos disturbs series of moves. A seed fixes the moves of a series, the faults and the
// requests that they strike at; the servers' own timing is not under its control.
func TestChaos(t *testing.T) {
	t.Parallel()
	const runsPerSeed = 3
	tally := &chaosTally{exits: map[string]map[string]int{}}
	t.Cleanup(func() { tally.log(t) })
	for first := 0; first < *chaosRuns; first += runsPerSeed {
		seed := *chaosSeed + uint64(first/runsPerSeed)
		parallel(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newChaos(t, seed, tally)
			for i := range min(runsPerSeed, *chaosRuns-first) {
				run := seed*runsPerSeed + uint64(i)
				c.disturbedMove(run, chaosFaultOf(run))
			}
		})
	}
}

// chaosFaultOf deals the faults like cards, so that each comes as often as the others.
func chaosFaultOf(run uint64) chaosFault {
	if i := slices.IndexFunc(chaosFaults, func(f chaosFault) bool { return f.name == *chaosOnly }); i >= 0 {
		return chaosFaults[i]
	}
	count := uint64(len(chaosFaults))
	return chaosFaults[rand.New(rand.NewPCG(run/count, 1)).Perm(len(chaosFaults))[run%count]]
}

// chaosTally counts how ctl ended, for each fault that fired.
type chaosTally struct {
	mu    sync.Mutex
	exits map[string]map[string]int
}

func (c *chaosTally) add(fault, exit string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.exits[fault] == nil {
		c.exits[fault] = map[string]int{}
	}
	c.exits[fault][exit]++
}

func (c *chaosTally) log(t *testing.T) {
	for _, fault := range chaosFaults {
		exits, total := c.exits[fault.name], 0
		var parts []string
		for _, exit := range slices.Sorted(maps.Keys(exits)) {
			total += exits[exit]
			parts = append(parts, fmt.Sprintf("%s: %d", exit, exits[exit]))
		}
		t.Logf("fault %q fired %d times (%s)", fault.name, total, strings.Join(parts, ", "))
	}
}
