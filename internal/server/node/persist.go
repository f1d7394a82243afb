package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/system/wait"
)

// PauseWrites makes the node hold its clients' writes, and expire and evict nothing, for that long.
func (c *Conn) PauseWrites(ctx context.Context, d time.Duration) error {
	return c.do(ctx, "CLIENT", "PAUSE", d.Milliseconds(), "WRITE").Err()
}

// ResumeWrites ends a pause.
func (c *Conn) ResumeWrites(ctx context.Context) error { return c.do(ctx, "CLIENT", "UNPAUSE").Err() }

// Save has the node write a new snapshot, and waits for that and for its append-only file. limit
// bounds both the wait for an earlier save and that for this one.
func (c *Conn) Save(ctx context.Context, limit time.Duration) (err error) {
	stopped := wait.Poll(ctx, limit, func() error {
		if err = c.do(ctx, "BGSAVE").Err(); replyIs(err, "ERR Background save already") || replyIs(err, "ERR Another child process") {
			return err
		}
		return nil
	})
	if err = cmp.Or(stopped, err); err != nil {
		return err
	}
	var in info
	err = wait.Poll(ctx, limit, func() error {
		reply := c.do(ctx, "INFO", "persistence")
		if in = parseInfo(reply); in["rdb_bgsave_in_progress"] != "0" || in.int("aof_buffer_length")+in.int("aof_pending_bio_fsync") > 0 {
			return cmp.Or(reply.Err(), c.withAddr(errors.New("it is still saving")))
		}
		return nil
	})
	if disk := in.vitals(c.pool.Caches).Disk; err == nil && (disk.SaveFailed || disk.AppendFailed) {
		return c.withAddr(errors.New("the save failed, and its log says why"))
	}
	return err
}
