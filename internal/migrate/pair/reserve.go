package pair

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/system/wait"
)

// Reservation counts the bytes on their way to one target from all its sources.
type Reservation struct{ bytes atomic.Int64 }

// Reserve claims room on the target for as long as release is not called. While other pairs have
// claims, some of which the target's figure already counts, it waits for them instead of giving up.
func (p *Pair) Reserve(ctx context.Context, needed int64) (release func(), err error) {
	claims := &p.reservation.bytes
	for start := time.Now(); ; {
		total := claims.Add(needed)
		if needed == 0 || total <= p.TargetStatus.Memory.RoomBelow(guard.FullWhenOpening) {
			return func() { claims.Add(-needed) }, nil
		}
		claims.Add(-needed)
		if total == needed || time.Since(start) > p.Shared.Patience {
			return nil, guard.NoRoom(failure.Incomplete, p.Target, p.TargetStatus.Memory, needed, guard.FullWhenOpening)
		}
		if err := wait.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		if err := p.ReadTarget(ctx); err != nil {
			return nil, err
		}
	}
}
