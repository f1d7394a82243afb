package classic

import (
	"errors"
	"time"

	"github.com/ctl/ctl/internal/migrate/pair"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/ledger"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// A key can stay on the source and be on the target too: a target that was only frozen stores a batch
// when it wakes. Clients do not see that copy until one deletes the source's, which would bring it to
// life. So the copy is removed as soon as the target answers, and the key then moves like any other.

// awaitAndSettle follows MIGRATEs that lost their target. What it cannot settle waits for a later round.
func (c *copier) awaitAndSettle(cuts []pair.Cut) error {
	if len(cuts) == 0 {
		return nil
	}
	migrates, err := c.pair.SourceConn.MigrateCalls(c.pair.Uncancelled)
	for i := range cuts {
		cuts[i].Migrates = migrates
	}
	if err == nil {
		err = c.awaitTarget()
	}
	if err != nil {
		c.shared.Cuts.Add(cuts...)
		return err
	}
	return c.settleCuts(cuts...)
}

func (c *copier) settleCuts(cuts ...pair.Cut) error {
	for i, cut := range cuts {
		// After another MIGRATE, or in another process, a key that is missing may not be a deleted one.
		now, err := c.pair.SourceConn.Mark(c.pair.Uncancelled)
		// On another source, duplicates have other causes, and are resolved as they turn up.
		if err == nil && (!cut.Unanswered || now.Continues(cut.Source)) {
			undisturbed := now.Continues(cut.Source) && now.Calls["migrate"].Ran == cut.Migrates
			_, err = c.dropTargetCopies(cut, undisturbed)
		}
		if err != nil {
			c.shared.Cuts.Add(cuts[i:]...)
			return err
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	// A replica that is promoted before it hears of the removal still has the copies.
	err := c.pair.ReadEnds(c.pair.Uncancelled)
	if err != nil {
		c.shared.Cuts.Add(cuts...)
	}
	return err
}

// awaitTarget returns once a frozen target answers, or the cluster has given up on it.
func (c *copier) awaitTarget() error {
	for start := time.Now(); ; { // each turn takes a timeout
		err := c.pair.ReadTarget(c.pair.Uncancelled)
		if err == nil {
			return wait.Sleep(c.pair.Uncancelled, 20*time.Millisecond) // for it to work through what it was sent
		}
		if !node.IsTimeout(err) || time.Since(start) > c.shared.Patience || c.pair.ReadSource(c.pair.Uncancelled) != nil {
			return err
		}
		if m := c.pair.SourceStatus.View.Member(c.pair.Target.ID); m == nil || m.Has(topology.FlagFailed) {
			return err
		}
		c.shared.Events.Waiting(err)
	}
}

// dropTargetCopies removes the target's copies of the keys that stayed, and names those that differed.
// goneMeansDeleted says that only a client can have taken such a key from the source since.
func (c *copier) dropTargetCopies(cut pair.Cut, goneMeansDeleted bool) (differing []string, err error) {
	const mostAttempts = 5
	for range mostAttempts {
		if differing, err = c.tryToDropCopies(cut, goneMeansDeleted); !errors.Is(err, node.ErrChanged) {
			return differing, err
		}
	}
	return nil, schedule.Passingf("clients keep changing keys of slot %d on %s", cut.Batch.Slot(), c.pair.Target)
}

func (c *copier) tryToDropCopies(cut pair.Cut, goneMeansDeleted bool) (differing []string, err error) {
	ctx, target := c.pair.Uncancelled, c.pair.TargetConn.DB(cut.DB)
	first, err := target.Mark(ctx) // before ctl's own ASKINGs
	if err != nil {
		return nil, err
	}
	copies, err := c.copiesOfStayed(cut)
	if err != nil || len(copies) == 0 {
		return nil, err
	}
	var dropped []node.Key
	var doubtful []string
	err = target.DeleteIf(ctx, node.AsImporter, copies, func(onTarget []node.Value) ([]node.Key, error) {
		onSource, err := c.pair.SourceConn.DB(cut.DB).Dump(ctx, node.AsOwner, copies)
		if err != nil {
			return nil, err
		}
		watched, err := target.Mark(ctx)
		if err != nil {
			return nil, err
		}
		before, since := first.Since(cut.Target), watched.Since(first)
		quiet := before.Unbroken() && (before.Asked == 0 || !before.Wrote) && !since.Wrote
		var losing []rescue.Key
		for i, key := range copies {
			kept := cut.Outcome.Kept[key.Name]
			fate := plan.JudgeCopy(plan.Copy{
				Exists: onTarget[i].Exists(), SourceHasKey: onSource[i].Exists(), GoneMeansDeleted: goneMeansDeleted && kept.Exists(),
				IsAsSent: onTarget[i].Same(kept), NoClientWrote: quiet,
			})
			if fate.Drop {
				dropped = append(dropped, key)
			}
			if fate.Drop && !onTarget[i].Same(onSource[i]) {
				losing, differing = append(losing, rescue.Key{Name: key.Name, Value: onTarget[i]}), append(differing, key.Name)
			}
			if fate.InDoubt {
				doubtful = append(doubtful, key.Name)
			}
		}
		return dropped, c.shared.Rescue.Save(c.pair.Target, cut.DB, losing)
	})
	if err != nil {
		return nil, err
	}
	if len(doubtful) > 0 {
		c.shared.Ledger.Harm(slot.Of(cut.Batch.Slot()), ledger.LateBatch, doubtful...)
	}
	if len(dropped) > 0 {
		c.merged(dropped)
		c.shared.Ledger.Ran(c.pair.Target, continuity.Own{Calls: map[string]int64{"unlink": 1}, Changes: int64(len(dropped))})
	}
	return differing, nil
}

// copiesOfStayed is the keys of the batch that did not move, and that the target has.
func (c *copier) copiesOfStayed(cut pair.Cut) (copies []node.Key, err error) {
	ctx, keys := c.pair.Uncancelled, cut.Batch.Keys
	onTarget, err := c.pair.TargetConn.DB(cut.DB).LifetimesAs(ctx, node.AsImporter, keys)
	if err != nil {
		return nil, err
	}
	onSource, err := c.pair.SourceConn.DB(cut.DB).LifetimesAs(ctx, node.AsOwner, keys)
	if err != nil {
		return nil, err
	}
	var onlyOnTarget int64
	for i, key := range keys {
		noneMoved := cut.Outcome.Kept == nil && cut.Outcome.Moved == 0
		stayed := noneMoved || onSource[i].Exists || cut.Outcome.Kept[key.Name].Exists()
		switch {
		case onTarget[i].Exists && stayed:
			copies = append(copies, key)
		case onTarget[i].Exists:
			onlyOnTarget++
		}
	}
	// The source has not said which keys stayed. More have arrived than left it, or the batch was cut after all.
	wasCut := cut.Unanswered && len(copies) > 0 && onlyOnTarget > 0
	if cut.Outcome.Kept == nil && (onlyOnTarget > cut.Outcome.Moved || wasCut) {
		c.shared.Ledger.Harm(slot.Of(cut.Batch.Slot()), ledger.LateBatch)
	}
	return copies, nil
}
