package cmd

import (
	"context"
	"errors"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/server/admin"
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

// afterChanges keeps exit code 4 to its promise that nothing has changed.
func afterChanges(changed bool, err error) error {
	if changed {
		return failure.Incomplete.Wrap(err)
	}
	return err
}

// stopped explains a move that ended early. rest is the command that finishes it.
func stopped(err error, rest string) error {
	advice := "to do the rest: " + rest
	if first := failure.AdviceOf(err).Line([]string{"ADDR"}); first != "" {
		advice = strings.Replace(first, ": ctl ", " with ctl ", 1) + "; then, " + advice
	}
	return failure.Incomplete.Errorf("%w", err).Next("%s", advice)
}

// stepsStopped explains a failure in the middle of membership changes, all of which can be resumed.
func stepsStopped(err error) error {
	if err == nil {
		return nil
	}
	advice := "the logs of those nodes may say why; then run the same command again, which continues where it stopped"
	if _, blind := errors.AsType[*admin.Disagreement](err); blind {
		advice = "check that each node can reach the others' cluster bus ports (client port + 10000 unless set) and, with TLS, " +
			"that their certificates also allow client use; then run the same command again"
	}
	return failure.Incomplete.Errorf("%w", err).Next("%s", advice)
}
