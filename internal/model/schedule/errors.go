package schedule

import (
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
)

// ErrOtherTool is wrapped by the errors about moves that are not this run's.
var ErrOtherTool = errors.New("another tool is moving slots")

// AdviceOtherTool goes with ErrOtherTool.
var AdviceOtherTool = advice.Say("let it finish or stop it, and look at the result").Run("check")

// passing is an error that reading the cluster again may explain or outlast.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// Passing marks err as one that the next round may get past.
func Passing(err error) error { return passing{err} }

// Passingf is Passing for a new error.
func Passingf(format string, args ...any) error { return Passing(fmt.Errorf(format, args...)) }

// IsMarkedPassing reports whether err came from Passing. Some errors of servers pass too, without the mark.
func IsMarkedPassing(err error) bool {
	_, marked := errors.AsType[passing](err)
	return marked
}

// Interference is the error for something that another tool did during the run.
func Interference(format string, args ...any) error {
	return failure.Incomplete.Errorf("%w: %s", ErrOtherTool, fmt.Sprintf(format, args...)).Advise(AdviceOtherTool)
}
