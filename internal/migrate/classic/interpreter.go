package classic

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/handover"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/server/node"
)

// interpreter carries out the requests of one window's handover. Package handover decides their order.
type interpreter struct {
	copier       *copier
	window       *window
	requireMarks func(slot.Set) error
	deliver      func(trip) error

	listed   []keyList // what the next CopyKeys sends
	marksErr error     // what ReadEnds found wrong with the marks
	claiming bool      // it holds the run's turn to claim
}

func (in *interpreter) run(ctx context.Context, state handover.State, requests []handover.Request) error {
	defer in.endClaim()
	var failed error
	for len(requests) > 0 {
		seen := handover.Observation{Outcome: handover.Succeeded}
		for _, request := range requests {
			if err := in.carryOut(ctx, request, &seen); err != nil {
				seen.Outcome, failed = handover.Failed, err
				break
			}
		}
		state, requests = state.Next(seen)
	}
	switch state.End() {
	case handover.Done:
		return nil
	case handover.MarksLost:
		failed = in.marksErr
	case handover.KeysStuck:
		failed = fmt.Errorf("%s keeps listing keys in %s that MIGRATE does not move", in.copier.pair.Source, in.window.slots.Phrase())
	default:
	}
	return cmp.Or(failed, fmt.Errorf("the handover of %s stopped before its end", in.window.slots.Phrase()))
}

func (in *interpreter) carryOut(ctx context.Context, request handover.Request, seen *handover.Observation) (err error) {
	c, slots := in.copier, in.window.slots
	switch request {
	case handover.MarkTarget:
		if err := c.marks.Set(c.pair.Target, slots, node.Importing, c.pair.Source.ID); err != nil {
			return err
		}
		return c.settleCuts(c.shared.Cuts.Take(slots)...)
	case handover.MarkSource:
		c.cover(slots)
		return c.marks.Set(c.pair.Source, slots, node.Migrating, c.pair.Target.ID)
	case handover.CopyKeys:
		return c.send(ctx, in.listed, in.deliver)
	case handover.ReadEnds:
		return in.readEnds(seen)
	case handover.AwaitReplicas:
		return nil // it comes with ReadEnds, which waits for each end's replicas as soon as it has read that end
	case handover.ProbeSource:
		return c.awaitWrites(slots)
	case handover.ListKeys:
		seen.Keys, err = in.listKeys()
		return err
	case handover.OutrankTarget:
		c.shared.Claiming.Lock()
		in.claiming = true
		return c.outrankTarget()
	case handover.Claim, handover.ClaimBehindWrite, handover.ClaimInTransaction:
		defer in.endClaim()
		return c.claim(slots, request)
	case handover.ConfirmArrival:
		return c.confirmArrival(slots)
	case handover.AwaitSourceHearing:
		return c.letSourceHear(slots)
	case handover.TellSource:
		return c.marks.Set(c.pair.Source, slots, node.OwnedBy, c.pair.Target.ID)
	case handover.CheckSource:
		status, unread := c.pair.ReadStatus(c.pair.Uncancelled, c.pair.Source)
		seen.SourceFollowsTarget = unread == nil && status.View.Me().Primary == c.pair.Target.ID
		return nil // the error to report is that of TellSource
	}
	return fmt.Errorf("the classic engine cannot %s", request)
}

func (in *interpreter) readEnds(seen *handover.Observation) error {
	c := in.copier
	if err := c.pair.ReadEnds(c.pair.Uncancelled); err != nil {
		return err
	}
	in.marksErr = in.requireMarks(in.window.slots)
	seen.MarksStand = in.marksErr == nil
	seen.TargetFeedsReplicas = c.pair.MayFeedReplicas()
	return nil
}

func (in *interpreter) listKeys() (handover.Listing, error) {
	next, err := in.copier.read(in.window.slots, func(s slot.Slot) int64 { return in.window.unlisted[s] })
	if err != nil {
		return handover.SameKeys, err
	}
	if blocked := in.copier.oversizedIn(next); len(blocked) > 0 {
		return handover.SameKeys, guard.OversizedError(failure.Incomplete, blocked)
	}
	last := in.listed
	in.listed = next
	switch {
	case len(next) == 0:
		return handover.NoKeys, nil
	case len(last) == 0 || next[0].keys[0].Name != last[0].keys[0].Name:
		return handover.OtherKeys, nil
	}
	return handover.SameKeys, nil
}

func (in *interpreter) endClaim() {
	if in.claiming {
		in.claiming = false
		in.copier.shared.Claiming.Unlock()
	}
}
