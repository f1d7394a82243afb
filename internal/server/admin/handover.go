package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

const (
	// longestHold is the pause of a primary that is handing over. ctl ends it as soon as it knows the outcome.
	longestHold = 10 * time.Second
	// latestTakeover leaves the rest of the hold for the primary to hear of its heir.
	latestTakeover = 2 * time.Second
	// longestCatchUp is for how long writers are held for a replica that lags.
	longestCatchUp = 400 * time.Millisecond
)

var (
	// errCannotHandOver means that only an election will do, and that no role has changed.
	errCannotHandOver = errors.New("ctl may not pause the primary, or the replica will not take over without a vote")
	// ErrTwoPrimaries means that the old primary's pause may not have lasted until it stepped down.
	ErrTwoPrimaries = errors.New("writes that the old primary accepts in between are lost")
)

// handOver promotes a replica in the steps of a planned failover, but with no election.
//
// No write is lost, because the primary holds its writes from before its offset is read until it has
// stepped down, and the replica takes over only with that offset, and only early in the pause. Its
// claim wins, because it takes over only with an epoch above the primary's.
func (a Admin) handOver(ctx context.Context, replica, primary *topology.Node) error {
	ctx = context.WithoutCancel(ctx) // a signal must not leave the writes held; every wait is bounded
	old, heir := a.Cluster.To(primary), a.Cluster.To(replica)
	if _, err := a.catchUp(ctx, replica, primary, 3*time.Second); err != nil { // so that little is left for the pause
		return err
	}
	heldUntil := time.Now().Add(longestHold)
	now, err := heir.ScriptClock(ctx)
	if err == nil {
		err = old.PauseWrites(ctx, longestHold)
	}
	if node.IsUnavailable(err) {
		return errCannotHandOver
	}
	var rival topology.Epoch
	if err == nil {
		rival, err = a.catchUp(ctx, replica, primary, longestCatchUp)
	}
	if err != nil {
		_ = old.ResumeWrites(ctx) // the pause also ends by itself
		return err
	}
	deadline := now + topology.UnixMilli(latestTakeover.Milliseconds())
	err = heir.TakeoverBefore(ctx, deadline, rival)
	if err != nil && (node.IsReply(err) || a.neverTookOver(ctx, replica, deadline)) {
		_ = old.ResumeWrites(ctx)
		if node.IsTakeoverRefused(err) {
			return errCannotHandOver
		}
		return err
	}
	return a.holdUntilReplaced(ctx, replica, primary, heldUntil)
}

// neverTookOver follows a lost reply. It is true once the node is seen as a replica past the deadline.
func (a Admin) neverTookOver(ctx context.Context, replica *topology.Node, deadline topology.UnixMilli) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*latestTakeover)
	defer cancel()
	var vitals topology.Vitals
	err := wait.Poll(ctx, 2*latestTakeover, func() (err error) {
		vitals, err = a.Cluster.To(replica).Vitals(ctx)
		if err == nil && !vitals.Replication.IsPrimary && vitals.Clock <= deadline {
			return errors.New("the request can still run")
		}
		return err
	})
	return err == nil && !vitals.Replication.IsPrimary
}

// catchUp returns once the replica has every write, and every epoch, that its primary had at the call.
// It gives the primary's own epoch.
func (a Admin) catchUp(ctx context.Context, replica, primary *topology.Node, limit time.Duration) (topology.Epoch, error) {
	old, heir := a.Cluster.To(primary), a.Cluster.To(replica)
	goal, err := old.Stream(ctx)
	if err != nil {
		return 0, err
	}
	theirs, err := old.Epochs(ctx)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*limit) // for a replica that does not answer
	defer cancel()
	return theirs.Own, wait.Poll(ctx, limit, func() error {
		stream, err := heir.Stream(ctx)
		if err != nil {
			return err
		}
		follows := goal.IsPrimary && stream.LinkUp && stream.History == goal.History
		if !follows || stream.Offset < goal.Offset {
			return fmt.Errorf("%s does not have all the writes of %s", replica, primary)
		}
		own, err := heir.Epochs(ctx)
		if err == nil && own.Highest < theirs.Highest {
			return fmt.Errorf("%s has not learned the epoch of %s", replica, primary)
		}
		return err
	})
}

// holdUntilReplaced keeps the old primary paused for as long as it has not heard of its heir, and
// fails if the pause may have had a gap.
func (a Admin) holdUntilReplaced(ctx context.Context, heir, old *topology.Node, heldUntil time.Time) error {
	const betweenGreetings = 200 * time.Millisecond
	err := wait.Poll(ctx, min(a.Wait, 2*longestHold), func() error {
		err := a.releaseOnceReplaced(ctx, old, betweenGreetings)
		if sent := time.Now(); err != nil {
			if a.Cluster.To(old).PauseWrites(ctx, longestHold) == nil && time.Now().Before(heldUntil) {
				heldUntil = sent.Add(longestHold)
			}
			_ = a.Cluster.To(heir).Meet(ctx, old) // the next look shows whether it helped
		}
		return err
	})
	if err != nil || time.Now().After(heldUntil) {
		return failure.Incomplete.Errorf("%s was told to take over, and %s was not seen to step down while it was paused; %w", heir, old, ErrTwoPrimaries).
			Next("if both are primaries, stop the old one; then have the application check its latest writes")
	}
	return nil
}

// releaseOnceReplaced ends a primary's pause as soon as it is a replica, which sends its writers to the heir.
func (a Admin) releaseOnceReplaced(ctx context.Context, old *topology.Node, limit time.Duration) error {
	conn := a.Cluster.To(old)
	return wait.Poll(ctx, limit, func() error {
		stream, err := conn.Stream(ctx)
		switch {
		case err != nil:
			return err
		case stream.IsPrimary:
			return fmt.Errorf("%s is still a primary", old)
		}
		_ = conn.ResumeWrites(ctx) // the pause also ends by itself
		return nil
	})
}
