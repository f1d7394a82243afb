package admin

import (
	"context"
	"time"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
)

// awaitFailover returns once the old primary follows the new one, so that the shard has its
// replica back before any next step.
func (a Admin) awaitFailover(ctx context.Context, step plan.Step) error {
	// A server drops an attempt after 5 s, as happens when primaries voted in this shard just
	// before. Each attempt holds the shard's writes, so there are only a few.
	const betweenAttempts, mostAttempts = 10 * time.Second, 4
	var lastAttempt time.Time
	attempts := 0
	err := a.Agree(ctx, topology.Among(step.Node, step.Peer), func(snap *topology.Snapshot) error {
		if n := snap.Node(step.Node); n != nil && n.InSync() && time.Since(lastAttempt) > betweenAttempts && attempts < mostAttempts {
			if err := a.Cluster.To(n).Failover(ctx); err != nil {
				return err // it refuses for as long as its bus link to the primary is being renewed
			}
			lastAttempt, attempts = time.Now(), attempts+1
		}
		return promoted(snap, step.Node)
	})
	if err != nil {
		return err
	}
	return a.AwaitSync(ctx, step.Peer)
}
