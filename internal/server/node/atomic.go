package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/wait"
)

// dialectOf reads COMMAND INFO for the Redis command and the Valkey one, in that order.
func dialectOf(reply *redis.Cmd) topology.Dialect {
	switch offered := array(reply.Val()); {
	case len(offered) != 2:
		return topology.NoAtomic
	case offered[0] != nil:
		return topology.RedisAtomic
	case offered[1] != nil:
		return topology.ValkeyAtomic
	}
	return topology.NoAtomic
}

// StartJob begins an atomic migration. Redis takes it on the target, and Valkey on the source.
func (c *Conn) StartJob(ctx context.Context, d topology.Dialect, slots slot.Set, to *topology.Member) error {
	var bounds command
	for _, r := range slots.Ranges() {
		bounds = append(bounds, int(r.First), int(r.Last))
	}
	if d == topology.ValkeyAtomic {
		return c.do(ctx, slices.Concat(command{"CLUSTER", "MIGRATESLOTS", "SLOTSRANGE"}, bounds, command{"NODE", string(to.ID)})...).Err()
	}
	start := append(command{"CLUSTER", "MIGRATION", "IMPORT"}, bounds...)
	owned := to.Slots.Minus(to.Marked())
	if owned.Empty() {
		return c.do(ctx, start...).Err()
	}
	// A Redis that refuses writes would drop the job's keys and still complete it. The write aborts
	// the transaction on such a node.
	results, err := c.transact(ctx, AsOwner, []command{c.idleWrite(owned), start})
	return cmp.Or(err, c.firstRefusal(results))
}

// ErrCancelledLate means that a job's source may have taken writes for slots that it had given away.
var ErrCancelledLate = errors.New("the job was cancelled just as its slots changed owner, so writes of that moment may be missing")

// CancelJob ends a job, on the node that takes StartJob. Valkey can only end all of a source's.
func (c *Conn) CancelJob(ctx context.Context, d topology.Dialect, job topology.Job) error {
	if d == topology.RedisAtomic {
		return c.do(ctx, "CLUSTER", "MIGRATION", "CANCEL", "ID", job.ID).Err()
	}
	// Cancelling lets the source's clients write again, even if the target is already taking the slots.
	// So ctl holds them itself, if it may, until it has seen how far the job had come.
	const hold = 2 * time.Second
	pausedByOther := parseInfo(c.do(ctx, "INFO", "clients"))["paused_reason"] == "client_pause"
	steps := []command{{"CLUSTER", "GETSLOTMIGRATIONS"}, {"CLUSTER", "CANCELSLOTMIGRATIONS"}}
	results, err := c.transact(ctx, AsOwner, append(steps, command{"CLIENT", "PAUSE", hold.Milliseconds(), "WRITE"}))
	held := err == nil
	if IsUnavailable(err) || IsOutOfMemory(err) {
		results, err = c.cancelUnheld(ctx, steps)
	}
	if err != nil {
		return err
	}
	late := slices.ContainsFunc(array(results[0]), func(entry any) bool { return readJob(d, fields(entry)).Granted })
	if held {
		late = late && wait.Poll(ctx, hold-hold/4, func() error { return c.hasLost(ctx, job.Slots) }) != nil
	}
	if held && !pausedByOther { // a node has one pause for all who ask
		_ = c.ResumeWrites(ctx) // it also ends by itself
	}
	if late {
		return fmt.Errorf("%s: %w", job.Slots.Phrase(), ErrCancelledLate)
	}
	if err := c.firstRefusal(results[:len(steps)]); !replyIs(err, "ERR No migrations ongoing") {
		return err
	}
	return nil
}

// cancelUnheld sends the steps back to back, and gives their results as a transaction would.
func (c *Conn) cancelUnheld(ctx context.Context, steps []command) (results []any, err error) {
	replies, err := c.send(ctx, steps)
	for _, reply := range replies {
		if reply.Err() != nil {
			results = append(results, reply.Err())
		} else {
			results = append(results, reply.Val())
		}
	}
	return results, err
}

// hasLost is nil once the node owns none of the slots.
func (c *Conn) hasLost(ctx context.Context, slots slot.Set) error {
	view, err := c.View(ctx)
	if err == nil && view.Me().Slots.Overlaps(slots) {
		return errors.New("it has not heard of their new owner")
	}
	return err
}

// Jobs lists the node's atomic migrations, finished ones too, newest first.
func (c *Conn) Jobs(ctx context.Context, d topology.Dialect) ([]topology.Job, error) {
	args := command{"CLUSTER", "MIGRATION", "STATUS", "ALL"}
	if d == topology.ValkeyAtomic {
		args = command{"CLUSTER", "GETSLOTMIGRATIONS"}
	}
	entries, err := c.do(ctx, args...).Slice()
	jobs := make([]topology.Job, len(entries))
	for i, entry := range entries {
		jobs[i] = readJob(d, fields(entry))
	}
	return jobs, err
}

func readJob(d topology.Dialect, f map[string]any) topology.Job {
	either := func(inRedis, inValkey string) string { return cmp.Or(str(f[inRedis]), str(f[inValkey])) }
	job := topology.Job{
		ID:      either("id", "name"),
		From:    topology.NodeID(either("source", "source_node")),
		To:      topology.NodeID(either("dest", "target_node")),
		Message: either("last_error", "message"),
		Granted: str(f["state"]) == "failover-granted",
		Lapsed:  strings.HasPrefix(str(f["message"]), "Unpaused before migration completed"),
	}
	var err error
	if job.Slots, err = slot.ParseSet(strings.Join(strings.Fields(either("slots", "slot_ranges")), ",")); err != nil {
		job.Slots = slot.All() // so that it is in the way of every plan, rather than of none
	}
	redisImport := d == topology.RedisAtomic && str(f["operation"]) == "import"
	switch state := str(f["state"]); {
	case state == "completed", state == "success":
		job.State = topology.JobDone
	case state == "canceled", state == "cancelled":
		job.State = topology.JobCancelled
	case redisImport && (state == "failed" || integer(f["retries"]) > 0):
		job.State = topology.JobRetrying
	case state == "failed":
		job.State = topology.JobFailed
	}
	return job
}

// AdmitsAnonymous reports whether the node serves a client that does not log in.
func (c *Conn) AdmitsAnonymous(ctx context.Context) bool {
	if c.pool.User == "" && c.pool.Password == "" {
		return true
	}
	options := c.pool.Options
	options.User, options.Password, options.ClientName = "", "", ""
	anonymous := NewPool(options)
	defer anonymous.Close()
	_, err := anonymous.At(c.addr, c.hostname).Ping(ctx)
	return err == nil
}

// MayImport reports whether the named user, or the default one, could feed this Valkey node an atomic migration.
// Where the server will not say, the answer is yes, and a job that fails tells otherwise.
func (c *Conn) MayImport(ctx context.Context, user string) bool {
	user = cmp.Or(user, "default")
	replies, _ := c.send(ctx, []command{
		{"ACL", "DRYRUN", user, "CLUSTER", "SYNCSLOTS", "ACK"},
		{"ACL", "DRYRUN", user, "SET", "key", "value"},
		{"ACL", "DRYRUN", user, "SELECT", 0},
	})
	for _, reply := range replies {
		if reply.Err() == nil && str(reply.Val()) != "OK" {
			return false
		}
	}
	return true
}

// MayHoldWrites is true of a Valkey node that is paused, as it is in a planned failover, or too slow to say.
func (c *Conn) MayHoldWrites(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.pool.ConnectTimeout)
	defer cancel()
	reply := c.do(ctx, "INFO", "clients")
	paused := parseInfo(reply)["paused_actions"]
	return IsTimeout(reply.Err()) || (paused != "" && paused != "none")
}
