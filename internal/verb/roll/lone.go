package roll

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// restartLone restarts a primary that has the only copy of its keys. Its writes are held from
// before the save, so that none is acknowledged that the files lack, however the command ends it.
func (r *run) restartLone(ctx context.Context, old *topology.Node) error {
	cluster := r.session.Cluster
	conn := cluster.To(old)
	r.say("pausing writes on %s, and saving its data", old)
	release, err := holdWrites(ctx, conn, old.RunID)
	if err != nil {
		return fmt.Errorf("%s was not restarted, because its writes could not be paused: %w", old, err)
	}
	defer release()
	if err := conn.Save(ctx, r.session.Wait); err != nil {
		return fmt.Errorf("%s was not restarted, because its data could not be saved: %w", old, err)
	}
	before, err := conn.Mark(ctx)
	if err != nil {
		return err
	}
	n, err := r.replaceProcess(ctx, old)
	if err != nil {
		return err
	}
	after, err := cluster.To(n).Mark(ctx)
	if err != nil {
		return err
	}
	if lost := unexplainedLoss(before, after, n.Settings[topology.AppendOnly] == "yes"); lost > 0 {
		return failure.Incomplete.Errorf("%s had %d keys, and came back without %d of them", n, before.Keys.Total(), lost).
			Next("copy its data files before it saves over them, and find out why it did not load them")
	}
	return nil
}

// holdWrites renews a short pause for as long as the process lives, so that it soon ends if ctl is killed.
func holdWrites(ctx context.Context, conn *node.Conn, runID string) (release func(), err error) {
	const pause, renewal = 15 * time.Second, time.Second
	if err := conn.PauseWrites(ctx, pause); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // the command outlasts a signal
	holding, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for wait.Sleep(holding, renewal) == nil {
			if now, err := conn.Vitals(holding); err == nil && now.RunID == runID {
				_ = conn.PauseWrites(holding, pause) // it fails when the process ends
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		ctx, cancel := context.WithTimeout(ctx, renewal)
		defer cancel()
		_ = conn.ResumeWrites(ctx) // the pause also ends by itself
	}, nil
}
