package migrate

import (
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
)

var errOtherTool = errors.New("another tool is moving slots")

var adviceOtherTool = advice.Say("let it finish or stop it, and look at the result").Run("check")

// passing is an error that reading the cluster again may explain or outlast.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

func passingf(format string, args ...any) error { return passing{fmt.Errorf(format, args...)} }

func isPassing(err error) bool {
	_, marked := errors.AsType[passing](err)
	return marked || node.IsPassing(err) || errors.Is(err, destination.ErrShardChanged)
}

// interference is the error for something that another tool did during the run.
func interference(format string, args ...any) error {
	return failure.Incomplete.Errorf("%w: %s", errOtherTool, fmt.Sprintf(format, args...)).Advise(adviceOtherTool)
}

// unwritable is an end that turns writes away, which may pass.
type unwritable struct{ error }

func (u unwritable) Unwrap() error { return u.error }

func refusedWrites(err error) bool {
	_, marked := errors.AsType[unwritable](err)
	return marked || node.IsWriteRefused(err)
}
