package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// Agree waits for the agreement, and then for pending, if given, to have nothing to say. Gossip
// alone can take many seconds, so a node that others have not caught up with greets them.
func (a Admin) Agree(ctx context.Context, agreement topology.Agreement, pending func(*topology.Snapshot) error) error {
	const graceForBroadcasts, betweenGreetings = 50 * time.Millisecond, 200 * time.Millisecond
	nextGreeting := time.Now().Add(graceForBroadcasts)
	_, err := a.Cluster.Await(ctx, discover.Views, a.Wait, func(snap *topology.Snapshot) (err error) {
		if gaps := agreement.Gaps(snap); len(gaps) > 0 {
			if time.Now().After(nextGreeting) {
				err = a.greet(ctx, gaps)
				nextGreeting = time.Now().Add(betweenGreetings + time.Duration(len(gaps))*time.Millisecond)
			}
			if err == nil {
				err = &Disagreement{gaps}
			}
		} else if pending != nil {
			err = pending(snap)
		}
		if d, ok := errors.AsType[*Disagreement](err); ok {
			a.Waiting(fmt.Errorf("%s (%s in all)", d.Gaps[0], text.Count(len(d.Gaps), "disagreement")))
		} else if err != nil {
			a.Waiting(err)
		}
		return err
	})
	if ranOutOfTime := err != nil && ctx.Err() == nil && !errors.Is(err, discover.ErrOtherRun); ranOutOfTime {
		return fmt.Errorf("after %s, %w", a.Wait, err)
	}
	return err
}

// Disagreement is the error of a wait that ended with gaps.
type Disagreement struct{ Gaps []topology.Gap }

func (d *Disagreement) Error() string { return text.List(d.Gaps) }

// greet sends MEETs only to addresses whose node id this very snapshot has read.
func (a Admin) greet(ctx context.Context, gaps []topology.Gap) error {
	var subjects []*topology.Node
	observers := map[*topology.Node][]*topology.Node{}
	for _, gap := range gaps {
		if observers[gap.Subject] == nil {
			subjects = append(subjects, gap.Subject)
		}
		observers[gap.Subject] = append(observers[gap.Subject], gap.Observer)
	}
	return cmp.Or(wait.All(subjects, func(n *topology.Node) error { return a.Cluster.To(n).Meet(ctx, observers[n]...) })...)
}

// Synced is nil when each of the nodes is a replica that follows its primary's writes.
func Synced(snap *topology.Snapshot, ids ...topology.NodeID) error {
	return allOf(snap, ids, "not yet in sync", func(n *topology.Node) bool {
		// A replica that has changed primary shows its old link as up for a moment.
		p := snap.Node(n.Primary)
		return n.InSync() && p != nil && p.Replication.Online >= len(snap.Where(func(r *topology.Node) bool { return r.InSync() && r.Primary == p.ID }))
	})
}

// Serving is nil when each of the nodes reports cluster_state:ok.
func Serving(snap *topology.Snapshot, ids ...topology.NodeID) error {
	return allOf(snap, ids, "cluster_state is not yet ok", func(n *topology.Node) bool { return n.StateOK })
}

func promoted(snap *topology.Snapshot, ids ...topology.NodeID) error {
	return allOf(snap, ids, "not yet promoted", (*topology.Node).IsPrimary)
}

func allOf(snap *topology.Snapshot, ids []topology.NodeID, otherwise string, holds func(*topology.Node) bool) error {
	var behind []string
	for _, id := range ids {
		if n := snap.Node(id); n == nil || !n.Live() || !holds(n) {
			behind = append(behind, snap.Name(id))
		}
	}
	if len(behind) > 0 {
		return fmt.Errorf("%s: %s", otherwise, text.List(behind))
	}
	return nil
}
