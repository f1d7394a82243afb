package migrate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/system/wait"
)

// reservation counts the bytes on their way to one target from all its sources.
type reservation struct{ bytes atomic.Int64 }

// reserve claims room on the target for as long as release is not called. While other lanes have
// claims, some of which the target's figure already counts, it waits for them instead of giving up.
func (l *lane) reserve(ctx context.Context, needed int64) (release func(), err error) {
	claims := &l.reservations[l.to.ID].bytes
	for start := time.Now(); ; {
		total := claims.Add(needed)
		if needed == 0 || total <= l.target.Memory.RoomBelow(guard.FullWhenOpening) {
			return func() { claims.Add(-needed) }, nil
		}
		claims.Add(-needed)
		if total == needed || time.Since(start) > l.patience {
			return nil, guard.NoRoom(failure.Incomplete, l.to, l.target.Memory, needed, guard.FullWhenOpening)
		}
		if err := wait.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		if err := l.readTarget(ctx); err != nil {
			return nil, err
		}
	}
}
