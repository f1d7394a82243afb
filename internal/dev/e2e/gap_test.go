package e2e

import (
	"strings"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// gap is the time in which a promoted Redis source serves clients without its marks.
type gap struct {
	heir *testbed.Server

	mu       sync.Mutex
	marking  map[*tapped]bool
	answered time.Time // when the heir last answered ctl's attempt to mark it again
}

func newGap(heir *testbed.Server) *gap { return &gap{heir: heir, marking: map[*tapped]bool{}} }

// watch must see each request. ctl's attempt is marks that are followed by a look at the clients.
func (g *gap) watch(r request) {
	if r.addr != g.heir.Addr() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.starts {
		g.marking[r.conn] = r.is("CLUSTER SETSLOT")
	}
	if r.is("CLIENT LIST") && g.marking[r.conn] {
		r.whenAnswered(func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.answered = time.Now()
		})
	}
}

// end is zero if ctl has not marked the heir again.
func (g *gap) end() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.answered
}

// writes counts those of a stopped application that the heir can have run in the gap.
func (g *gap) writes(app *testbed.Application) int {
	return app.WritesSentTo(g.heir, time.Time{}, g.end())
}

// The words by which ctl reports the harm that only the servers could prevent.
const (
	saysUnmarked     = "took writes before it knew that keys had moved"
	saysOutdated     = "failed over just as it handed over"
	saysResurfaced   = "had old copies of keys that had moved"
	saysLateBatch    = "that clients deleted on the source before ctl could remove them"
	saysDeadImporter = "died while importing them"
)

func (o outcome) says(phrase string) bool {
	return strings.Contains(strings.Join(strings.Fields(o.stdout+o.stderr), " "), phrase)
}

// wasElectedBeforeAClaim reports whether the target has claimed slots since the heir's election.
func wasElectedBeforeAClaim(heir, target *testbed.Server) bool {
	return heir.IsPrimary() && heir.View().Me().Epoch <= target.View().Me().Epoch
}
