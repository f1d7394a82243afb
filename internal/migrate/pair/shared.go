package pair

import (
	"sync"
	"time"

	"github.com/ctl/ctl/internal/migrate/lookout"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/pace"
)

// Shared is the part of a run that its pairs use too, all at once.
type Shared struct {
	Cluster *discover.Cluster
	Events  event.Observer
	Options schedule.Options
	Goal    *schedule.Goal
	Survey  usage.Survey
	Began   time.Time
	Tracker *Tracker
	Engines *engine.Choice

	Admin    admin.Admin
	Patience time.Duration // how long to go without progress before giving up
	Rates    pace.Rates
	Rescue   *rescue.Writer
	Ledger   *ledger.Ledger
	Lookout  *lookout.Lookout
	Spots    *pace.Spots
	Cuts     Cuts
	Lost     LostReplicas
	Staying  Staying
	Closing  bool       // the run is over but for its open slots
	Claiming sync.Mutex // one pair's claim would use up the epoch that another has arranged

	watcher destination.Watcher
}

// NewShared leaves Survey, Tracker and Engines, which come from the preflight, to the caller.
func NewShared(cluster *discover.Cluster, events event.Observer, options schedule.Options, goal *schedule.Goal) *Shared {
	patience := guard.Patience(goal.Start)
	book := ledger.New(goal.Start, goal.Involved())
	return &Shared{
		Cluster: cluster, Events: events, Options: options, Goal: goal, Patience: patience, Began: time.Now(),
		// Each wait is brief, because the next round may find that the question has changed.
		Admin:   admin.Admin{Cluster: cluster, Wait: 2 * time.Second, Waiting: events.Waiting},
		Rates:   pace.NewRates(options.LimitKeys, options.LimitBytes),
		Rescue:  &rescue.Writer{Dir: options.RescueDir, Notice: events.Notice},
		Ledger:  book,
		Lookout: &lookout.Lookout{Cluster: cluster, Ledger: book, Notice: events.Notice},
		Spots:   pace.NewSpots(),
		watcher: destination.Watcher{Pool: cluster.Pool, Start: goal.Start, Patience: patience, Waiting: events.Waiting},
	}
}

// Checker checks targets against the snapshot.
func (s *Shared) Checker(snap *topology.Snapshot) destination.Checker {
	return destination.Checker{Pool: s.Cluster.Pool, Snapshot: snap}
}
