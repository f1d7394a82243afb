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
	// longestHold is the pause of a primary that is handing over. It lasts that long only if ctl dies.
	longestHold = 10 * time.Second
	// latestTakeover leaves the rest of the hold for the primary to hear of its heir.
	latestTakeover = 2 * time.Second
	// longestCatchUp is for how long writers are held for a replica that lags.
	longestCatchUp = 400 * time.Millisecond
)

var (
	// errCannotHandOver means that the user may not send the commands, and that nothing was done.
	errCannotHandOver = errors.New("ctl may not pause the primary, or run a script on the replica")
	// errTwoPrimaries means that both nodes may be taking the shard's writes.
	errTwoPrimaries = errors.New("writes that it accepts from now on will be lost")
)

// handOver promotes a replica in the steps of a planned failover, but with no election.
//
// No write is lost, because the primary holds its writes from before its offset is read until it has
// stepped down, and the replica takes over only with that offset, and only early in the pause. Its
// claim wins, because it takes an epoch above all that the primary has seen.
func (a Admin) handOver(ctx context.Context, replica, primary *topology.Node) error {
	ctx = context.WithoutCancel(ctx) // a signal must not leave the writes held; every wait is bounded
	old, heir := a.Cluster.To(primary), a.Cluster.To(replica)
	if err := a.catchUp(ctx, replica, primary, 3*time.Second); err != nil { // so that little is left for the pause
		return err
	}
	now, err := heir.ScriptClock(ctx)
	if err == nil {
		err = old.PauseWrites(ctx, longestHold)
	}
	if node.IsUnavailable(err) {
		return errCannotHandOver
	}
	if err == nil {
		err = a.catchUp(ctx, replica, primary, longestCatchUp)
	}
	if err != nil {
		_ = old.ResumeWrites(ctx) // the pause also ends by itself
		return err
	}
	switch err := heir.TakeoverBefore(ctx, now+topology.UnixMilli(latestTakeover.Milliseconds())); {
	case node.IsReply(err):
		_ = old.ResumeWrites(ctx)
		return err
	case err != nil: // it may have taken over, so only stepping down may end the pause early
		_ = a.releaseOnceReplaced(ctx, primary, longestHold)
		return err
	}
	return a.holdUntilReplaced(ctx, replica, primary)
}

// catchUp returns once the replica has every write, and every epoch, that its primary had at the call.
func (a Admin) catchUp(ctx context.Context, replica, primary *topology.Node, limit time.Duration) error {
	old, heir := a.Cluster.To(primary), a.Cluster.To(replica)
	goal, err := old.Stream(ctx)
	if err != nil {
		return err
	}
	theirs, err := old.Epochs(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*limit) // for a replica that does not answer
	defer cancel()
	return wait.Poll(ctx, limit, func() error {
		stream, err := heir.Stream(ctx)
		if err != nil {
			return err
		}
		follows := goal.IsPrimary && stream.LinkUp && stream.History == goal.History
		if !follows || stream.Offset < goal.Offset {
			return fmt.Errorf("%s does not have all the writes of %s", replica, primary)
		}
		own, err := heir.Epochs(ctx)
		if err == nil && own.Highest < theirs.Own {
			return fmt.Errorf("%s has not learned the epoch of %s", replica, primary)
		}
		return err
	})
}

// holdUntilReplaced keeps the old primary paused for as long as it has not heard of its heir.
func (a Admin) holdUntilReplaced(ctx context.Context, heir, old *topology.Node) error {
	const betweenGreetings = 200 * time.Millisecond
	err := wait.Poll(ctx, a.Wait, func() error {
		err := a.releaseOnceReplaced(ctx, old, betweenGreetings)
		if err != nil {
			_ = a.Cluster.To(old).PauseWrites(ctx, longestHold) // the next look shows whether these helped
			_ = a.Cluster.To(heir).Meet(ctx, old)
		}
		return err
	})
	if err != nil {
		return failure.Incomplete.Errorf("%s has taken over, but %s has not stepped down, so %w", heir, old, errTwoPrimaries).
			Next("stop the old primary, or mend its cluster bus")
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
