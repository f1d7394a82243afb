package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/usage"
)

// surveyor sizes up moves and picks their engines. It measures a slot once, however often it is planned.
type surveyor struct {
	Mover
	snap *topology.Snapshot

	mu     sync.Mutex
	survey usage.Survey
	exact  slot.Set
}

func newSurveyor(m Mover, snap *topology.Snapshot) *surveyor {
	return &surveyor{Mover: m, snap: snap, survey: usage.Survey{}}
}

func (s *surveyor) assess(ctx context.Context, moves []plan.Move) ([]Route, error) {
	routes := make([]Route, len(moves))
	mostIncoming := map[topology.NodeID]int64{}
	for i, move := range moves {
		from := s.snap.Node(move.From)
		routes[i] = Route{Move: move, Engine: Classic}
		mostIncoming[move.To] += guard.WithOverhead(from.Keys.Total(), from.Memory.Data)
	}
	var sources errgroup.Group
	sources.SetLimit(mostLanes)
	for _, own := range bySource(routes) {
		sources.Go(func() error {
			for _, r := range own {
				tight := slices.ContainsFunc(guard.LimitedCopies(s.snap, s.snap.Node(r.To)), func(n *topology.Node) bool {
					return mostIncoming[r.To] > n.Memory.RoomBelow(guard.FullWhenPlanning)
				})
				if err := s.assessRoute(ctx, r, tight); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return routes, sources.Wait()
}

// assessRoute samples, unless the totals leave it open whether everything fits, or every key is
// small enough to move. Then it measures each key.
func (s *surveyor) assessRoute(ctx context.Context, r *Route, memoryIsTight bool) (err error) {
	from, to := s.snap.Node(r.From), s.snap.Node(r.To)
	if err := s.checker(s.snap).RequireStorage(ctx, from, to); err != nil {
		return err
	}
	if r.Why = s.whyNotAtomic(ctx, from, to); r.Why == "" {
		if r.Why, err = s.whyAtomicDropsKeys(ctx, from, to); err != nil {
			return err
		}
	}
	mayHaveOversized := from.Memory.Data > guard.KeyLimit(s.snap, to).Bytes
	if err := s.measure(ctx, r, memoryIsTight || (r.Why == "" && s.LimitBytes > 0)); err != nil {
		return err
	}
	if r.Why == "" {
		r.Why = s.whyOverLimit(r.Slots)
	}
	switch {
	case r.Why == "":
		r.Engine, r.Why = Atomic, "both ends offer it"
		return nil
	case s.Engine == Atomic:
		return failure.Refused.Errorf("%s cannot move atomically from %s to %s: %s", r.Slots.Phrase(), from, to, r.Why).
			Next("mend that, or use --engine auto")
	case s.ReadOnly && !to.Allowed(topology.CheckJobs): // the user who runs the plan may see more; a note says what this one cannot
	case s.Engine == Auto && !guard.Exposed(s.snap, to, r.Slots.Minus(s.snap.Open())).Empty():
		return failure.Refused.Errorf("the atomic engine is out, because %s; and with the classic one, %s", r.Why, guard.Exposure(s.snap, to, r.Slots)).
			Next("make the atomic engine possible, or accept that with --engine classic")
	}
	if err := s.requireClassic(ctx, from, to); err != nil || !mayHaveOversized {
		return err
	}
	return s.measure(ctx, r, true)
}

func (s *surveyor) measure(ctx context.Context, r *Route, everyKey bool) error {
	const sampleSize = 512
	from := s.snap.Node(r.From)
	s.mu.Lock()
	slots, budget := r.Slots.Minus(s.exact), sampleSize
	s.mu.Unlock()
	if everyKey {
		budget = usage.EveryKey
		s.Events.Waiting(fmt.Errorf("measuring %s on %s", text.Count(from.KeysIn(slots), "key"), from))
	}
	conn := s.Cluster.To(from)
	reader := usage.NewReader(s.MaxStall, conn.Delay(ctx), from.Memory)
	reader.TrustAbove = guard.KeyLimit(s.snap, s.snap.Node(r.To)).Bytes
	survey, err := reader.Survey(ctx, conn, from, slots, budget)
	if err != nil {
		return fmt.Errorf("measuring keys: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.survey, survey)
	if everyKey {
		s.exact = s.exact.Union(slots)
	}
	r.Keys, r.Bytes = s.survey.Total(r.Slots)
	return nil
}

// whyNotAtomic is "" if the pair can use the atomic engine.
func (s *surveyor) whyNotAtomic(ctx context.Context, from, to *topology.Node) string {
	const mostRSSPercent = 60 // a fork under heavy writes can copy much of the heap
	user, hasPassword := from.Settings[topology.PrimaryUser], from.Settings[topology.PrimaryAuth] != ""
	switch {
	case s.Engine == Classic:
		return "--engine classic"
	case !from.Allowed(topology.CheckJobs) || !to.Allowed(topology.CheckJobs):
		return "this user may not run atomic migrations"
	case from.Dialect == topology.NoAtomic:
		return from.Server.String() + " has no atomic migration"
	case to.Dialect != from.Dialect:
		return "the target, " + to.Server.String() + ", lacks the source's atomic migration"
	case from.Memory.System > 0 && from.Memory.RSS*100 > from.Memory.System*mostRSSPercent:
		return "the source has too little memory left to fork"
	case from.Dialect != topology.ValkeyAtomic:
		return ""
	case !hasPassword && !s.Cluster.To(to).AdmitsAnonymous(ctx):
		return "the source has no primaryauth to log in to the target with"
	case hasPassword && !s.Cluster.To(to).MayImport(ctx, user):
		return "the source's primaryuser lacks +cluster|syncslots +@write +select ~* on the target"
	}
	return ""
}

// whyOverLimit is "" if jobs can keep to the rate limits. A job cannot be smaller than a slot.
func (s *surveyor) whyOverLimit(slots slot.Set) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x := range slots.Each() {
		if c := s.survey[x]; (s.LimitKeys > 0 && c.Keys > s.LimitKeys) || (s.LimitBytes > 0 && c.Bytes > s.LimitBytes) {
			return fmt.Sprintf("slot %d holds more than the rate limit allows in a second", x)
		}
	}
	return ""
}

func (s *surveyor) oversized(routes []Route) []guard.Oversized {
	var found []guard.Oversized
	for _, r := range routes {
		limit := guard.KeyLimit(s.snap, s.snap.Node(r.To))
		for x := range r.Slots.Each() {
			if key := s.survey[x].Biggest; r.Engine == Classic && key.Bytes > limit.Bytes {
				found = append(found, guard.Oversized{Slot: x, Key: key.Name, Bytes: key.Bytes, Limit: limit})
			}
		}
	}
	return found
}

// bySource groups routes so that each source has one thing asked of it at a time.
func bySource(routes []Route) [][]*Route {
	var groups [][]*Route
	index := map[topology.NodeID]int{}
	for i := range routes {
		from := routes[i].From
		if _, seen := index[from]; !seen {
			index[from], groups = len(groups), append(groups, nil)
		}
		groups[index[from]] = append(groups[index[from]], &routes[i])
	}
	return groups
}

func requireRoom(snap *topology.Snapshot, routes []Route, full topology.Percent) error {
	needed := map[topology.NodeID]int64{}
	for _, r := range routes {
		needed[r.To] += guard.WithOverhead(r.Keys, r.Bytes)
	}
	for _, r := range routes {
		for _, n := range guard.LimitedCopies(snap, snap.Node(r.To)) {
			if needed[r.To] > 0 && needed[r.To] > n.Memory.RoomBelow(full) {
				return guard.NoRoom(failure.Refused, n, n.Memory, needed[r.To], full)
			}
		}
	}
	return nil
}
