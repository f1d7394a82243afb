package pair

import (
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/model/schedule"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
)

// ErrKeysMissing stops a run. The ledger says which keys.
var ErrKeysMissing = errors.New("keys are missing")

// ErrKeysDropped is ErrKeysMissing for a target that must be sent no more, even to close a slot.
var ErrKeysDropped = fmt.Errorf("%w just after they were sent", ErrKeysMissing)

// IsPassing reports whether reading the cluster again may explain or outlast err.
func IsPassing(err error) bool {
	return schedule.IsMarkedPassing(err) || node.IsPassing(err) || errors.Is(err, destination.ErrShardChanged)
}

// unwritable is an end that turns writes away, which may pass.
type unwritable struct{ error }

func (u unwritable) Unwrap() error { return u.error }

// RefusedWrites reports whether err is that of an end which turns writes away.
func RefusedWrites(err error) bool {
	_, marked := errors.AsType[unwritable](err)
	return marked || node.IsWriteRefused(err)
}
