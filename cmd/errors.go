package cmd

import (
	"context"
	"errors"

	"github.com/ctl/ctl/internal/model/failure"
)

func usagef(format string, args ...any) *failure.Error { return failure.Usage.Errorf(format, args...) }

// Exit codes. A signal adds its number to exitSignal.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitRefused     = 4
	exitSignal      = 128
)

// errReported is a failure that the command's own output has explained.
var errReported = errors.New("reported")

func exitCode(ctx context.Context, err error) int {
	if err == nil {
		return exitOK
	}
	if i, ok := errors.AsType[interrupted](context.Cause(ctx)); ok {
		return exitSignal + int(i.signal)
	}
	return map[failure.Kind]int{
		failure.Incomplete: exitFailed, failure.Usage: exitUsage, failure.Unreachable: exitUnreachable, failure.Refused: exitRefused,
	}[failure.KindOf(err)]
}
