package transfer

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
)

// Result is what a transfer did.
type Result struct {
	Imported int64 `json:"imported"`
	Present  int64 `json:"already_present"` // with the same value
	Expired  int64 `json:"expired"`         // in a file, before they were sent
	Evicted  int64 `json:"-"`               // by the cluster, meanwhile
	// Unverified is how many fewer keys the cluster has than were added, all of which clients, expiry or eviction can have removed.
	Unverified int64    `json:"-"`
	LeftKeys   int64    `json:"left_behind"`
	Left       []string `json:"left_reasons"` // cut to the first few keys
	// SourceWritten is true if clients may have written to a source while it was copied.
	SourceWritten bool `json:"source_written"`
	Changed       bool `json:"-"`

	conflicts bool // the cluster had another value for some key
}

// errPrimaryChanged means that a server which took keys may no longer have them, or serve them.
var errPrimaryChanged = errors.New("has restarted, been replaced or changed its slots")

// errKeysLost means that the cluster may not have kept keys that it took.
var errKeysLost = errors.New("keys may be lost")

// Run sends the keys, counts what the cluster then holds, and fails if anything is left behind.
func (j *Job) Run(ctx context.Context, events event.Observer) (Result, error) {
	result, err := j.runPasses(ctx, events)
	if err == nil {
		err = j.Source.finish(ctx, &result)
	}
	switch {
	case err != nil:
		next := failure.AdviceOf(err)
		if j.Options.Move && errors.Is(err, errKeysLost) {
			next = advice.Say("the source no longer has the keys that were moved, so restore the lost ones from a backup")
		} else if next.Text == "" {
			next = advice.Say("correct that and run it again; keys that are there already are skipped")
		}
		return result, failure.Incomplete.Errorf("the copy stopped: %w", err).Advise(next)
	case len(result.Left) == 0:
		return result, nil
	}
	left := failure.Incomplete.Errorf("not everything was copied: %s", result.Left[0])
	if result.conflicts {
		return result, left.Next("the source still has the keys that were not copied; add --replace to overwrite the cluster's keys of the same names")
	}
	return result, left.Next("the source still has everything that was not copied; correct the cause and run it again")
}

// runPasses sends everything again after a failover, which may have dropped acknowledged writes.
func (j *Job) runPasses(ctx context.Context, events event.Observer) (total Result, err error) {
	const mostPasses = 3
	routes := newRouter(j.cluster, j.Snapshot, events)
	for pass := 1; ; pass++ {
		s := newSink(j, routes, events)
		if err = j.loadLibraries(ctx, s.start, &s.result); err == nil {
			err = j.Source.send(ctx, s)
		}
		if err == nil {
			err = s.verify(ctx)
		}
		total = s.result.after(total, j.Options.Move)
		if !errors.Is(err, errPrimaryChanged) || pass == mostPasses {
			return total, err
		}
		events.Notice(event.CopyRepeated.Noticef("%s, so ctl goes through the keys again", err))
	}
}

// after adds the passes before r. A copy finds the keys that those wrote present, and a move no longer finds them.
func (r Result) after(earlier Result, isMove bool) Result {
	r.Changed = r.Changed || earlier.Changed
	r.Evicted += earlier.Evicted
	if isMove {
		r.Imported, r.Present = r.Imported+earlier.Imported, r.Present+earlier.Present
		return r
	}
	own := min(earlier.Imported, r.Present)
	r.Imported, r.Present = r.Imported+own, r.Present-own
	return r
}
