package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/usage"
)

// routePlanner sizes up moves and picks their engines. It measures a slot once, however often it is planned.
type routePlanner struct {
	checker Checker
	snap    *topology.Snapshot

	mu       sync.Mutex
	survey   usage.Survey
	exact    slot.Set
	averaged bool // some sizes are only averages
}

func newRoutePlanner(c Checker, snap *topology.Snapshot) *routePlanner {
	return &routePlanner{checker: c, snap: snap, survey: usage.Survey{}}
}

func (rp *routePlanner) assess(ctx context.Context, moves []plan.Move) ([]Route, error) {
	routes := make([]Route, len(moves))
	mostIncoming := map[topology.NodeID]int64{}
	for i, move := range moves {
		from := rp.snap.Node(move.From)
		routes[i] = Route{Move: move, Engine: engine.Classic}
		mostIncoming[move.To] += guard.WithOverhead(from.Keys.Total(), from.Memory.Data)
	}
	var sources errgroup.Group
	sources.SetLimit(schedule.MostPairs)
	for _, own := range bySource(routes) {
		sources.Go(func() error {
			for _, r := range own {
				tight := slices.ContainsFunc(guard.LimitedCopies(rp.snap, rp.snap.Node(r.To)), func(n *topology.Node) bool {
					return mostIncoming[r.To] > n.Memory.RoomBelow(guard.FullWhenPlanning) || n.Memory.Overflow(mostIncoming[r.To]) > 0
				})
				if err := rp.assessRoute(ctx, r, tight); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return routes, sources.Wait()
}

// assessRoute measures each key for the classic engine, which stalls for as long as a key is
// large. For the atomic one it samples, unless the totals leave it open whether everything fits.
func (rp *routePlanner) assessRoute(ctx context.Context, r *Route, memoryIsTight bool) (err error) {
	from, to := rp.snap.Node(r.From), rp.snap.Node(r.To)
	if err := rp.checker.destinations(rp.snap).RequireStorage(ctx, from, to); err != nil {
		return err
	}
	if r.Why = rp.whyNotAtomic(ctx, from, to); r.Why.IsNone() {
		if r.Why, err = rp.whyAtomicDropsKeys(ctx, from, to); err != nil {
			return err
		}
	}
	if r.Why.IsNone() {
		if err := rp.measure(ctx, r, memoryIsTight || rp.checker.Options.LimitBytes > 0); err != nil {
			return err
		}
		r.Why = rp.whyOverLimit(r.Slots)
	}
	if r.Why.IsNone() && memoryIsTight && to.Memory.IsCache && to.Dialect == topology.ValkeyAtomic {
		r.Why = engine.Reason{Cause: engine.TargetMustEvict}
	}
	switch {
	case r.Why.IsNone():
		r.Engine, r.Why = engine.Atomic, engine.Reason{Cause: engine.Offered}
		return nil
	case rp.checker.Options.Engine == engine.Atomic:
		return failure.Refused.Errorf("%s cannot move atomically from %s to %s: %s", r.Slots.Phrase(), from, to, r.Why).
			Next("mend that, or use --engine auto")
	case rp.checker.ReadOnly && !to.Allowed(topology.CheckJobs): // the user who runs the plan may see more; a note says what this one cannot
	case rp.checker.Options.Engine == engine.Auto && !guard.Exposed(rp.snap, to, r.Slots.Minus(rp.snap.Open())).Empty():
		return failure.Refused.Errorf("the atomic engine is out, because %s; and with the classic one, %s", r.Why, guard.Exposure(rp.snap, to, r.Slots)).
			Next("make the atomic engine possible, or accept that with --engine classic")
	}
	if err := rp.requireClassic(ctx, from, to); err != nil {
		return err
	}
	return rp.measure(ctx, r, true)
}

func (rp *routePlanner) measure(ctx context.Context, r *Route, everyKey bool) error {
	const sampleSize = 512
	from := rp.snap.Node(r.From)
	rp.mu.Lock()
	slots, budget := r.Slots.Minus(rp.exact), sampleSize
	rp.mu.Unlock()
	if everyKey {
		budget = usage.EveryKey
		rp.checker.Events.Waiting(fmt.Errorf("measuring %s on %s", text.Count(from.KeysIn(slots), "key"), from))
	}
	conn := rp.checker.Cluster.To(from)
	reader := usage.NewReader(rp.checker.Options.MaxStall, conn.Delay(ctx), from.Memory)
	// Without sizes, a move is safe only if it would be even were all of the source's data one key.
	to := rp.snap.Node(r.To)
	harmless := min(guard.KeyLimit(rp.snap, to).Bytes, int64(rp.checker.Options.MaxKeyStall.Seconds()*guard.SlowestTransfer), to.Memory.RoomBelow(guard.FullWhenPlanning))
	if !everyKey || from.Memory.Data <= harmless {
		reader.Average = usage.AverageKey(from.Vitals)
	}
	survey, err := reader.Survey(ctx, conn, from, slots, budget)
	if err != nil {
		return fmt.Errorf("measuring keys: %w", err)
	}
	rp.mu.Lock()
	defer rp.mu.Unlock()
	maps.Copy(rp.survey, survey)
	rp.averaged = rp.averaged || reader.Averaged
	if everyKey {
		rp.exact = rp.exact.Union(slots)
	}
	r.Keys, r.Bytes = rp.survey.Total(r.Slots)
	return nil
}

// whyNotAtomic is no reason if the pair can use the atomic engine. A Valkey source has to log in to its target.
func (rp *routePlanner) whyNotAtomic(ctx context.Context, from, to *topology.Node) engine.Reason {
	if why := engine.WhyNotAtomic(rp.checker.Options.Engine, from, to); !why.IsNone() || from.Dialect != topology.ValkeyAtomic {
		return why
	}
	switch user, hasPassword := from.Settings[topology.PrimaryUser], from.Settings[topology.PrimaryAuth] != ""; {
	case !hasPassword && !rp.checker.Cluster.To(to).AdmitsAnonymous(ctx):
		return engine.Reason{Cause: engine.NoPrimaryAuth}
	case hasPassword && !rp.checker.Cluster.To(to).MayImport(ctx, user):
		return engine.Reason{Cause: engine.PrimaryUserDenied}
	}
	return engine.Reason{}
}

// whyOverLimit is no reason if jobs can keep to the rate limits. A job cannot be smaller than a slot.
func (rp *routePlanner) whyOverLimit(slots slot.Set) engine.Reason {
	rp.mu.Lock()
	defer rp.mu.Unlock()
	for x := range slots.Each() {
		if c := rp.survey[x]; (rp.checker.Options.LimitKeys > 0 && c.Keys > rp.checker.Options.LimitKeys) || (rp.checker.Options.LimitBytes > 0 && c.Bytes > rp.checker.Options.LimitBytes) {
			return engine.Reason{Cause: engine.SlotOverRateLimit, Slot: x}
		}
	}
	return engine.Reason{}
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
