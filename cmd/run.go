// Package cmd is the command line: flags, help, signals, exit codes, and redis-cli's spelling.
package cmd

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/ui"
)

// Env is what a run gets from its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	Signals        <-chan os.Signal
	Dial           node.DialFunc // nil for the network as it is
}

// ProcessEnv is this process's own, and takes over its signals.
func ProcessEnv() Env {
	// A reader that goes away must not kill ctl with slots open.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Signals: signals}
}

type interrupted struct{ signal syscall.Signal }

func (i interrupted) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }

// Run runs one command line and returns its exit code.
func Run(args []string, env Env) int {
	a := &app{env: env, ui: ui.New(ui.Streams{In: env.Stdin, Out: env.Stdout, Err: env.Stderr}, env.Getenv)}
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	finished := make(chan error, 1)
	go func() { finished <- a.execute(ctx, args) }()

	err := a.await(ctx, stop, finished)
	a.closePools()
	if err != nil && !errors.Is(err, errReported) {
		a.ui.Fail(err)
	}
	code := exitCode(ctx, err)
	if err := a.closeOutput(ctx, stop); code == exitOK || errors.As(err, &interrupted{}) {
		code = exitCode(ctx, err)
	}
	if a.ui.IsRedisCLI() && code < exitSignal {
		code = min(code, exitFailed)
	}
	return code
}

// await asks the command to stop at the first signal, and abandons it at the second.
func (a *app) await(ctx context.Context, stop context.CancelCauseFunc, finished <-chan error) error {
	for {
		select {
		case err := <-finished:
			return err
		case received := <-a.env.Signals:
			number, _ := received.(syscall.Signal)
			if ctx.Err() == nil {
				a.ui.Interrupted()
				stop(interrupted{number})
				if !a.ui.OpenSlots().Empty() {
					a.ui.Notice(event.Stopping.Noticef("stopping once the open slots are closed; interrupt again to exit at once"))
				}
			} else if number != syscall.SIGHUP { // a closing terminal can send several
				return abandoned(ctx, a.ui.OpenSlots())
			}
		}
	}
}

// closeOutput waits for the result to be written. Once there has been a signal, now or earlier,
// it waits only as long as a reader that is reading needs.
func (a *app) closeOutput(ctx context.Context, stop context.CancelCauseFunc) error {
	const grace = time.Second
	patience, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	closed := make(chan error, 1)
	go func() { closed <- a.ui.Close(patience) }()
	select {
	case err := <-closed:
		return err
	case received := <-a.env.Signals:
		number, _ := received.(syscall.Signal)
		stop(interrupted{number})
	case <-ctx.Done():
	}
	defer time.AfterFunc(grace, func() { giveUp(context.Cause(ctx)) }).Stop()
	return <-closed
}

func abandoned(ctx context.Context, open slot.Set) error {
	if open.Empty() {
		return context.Cause(ctx)
	}
	return failure.Incomplete.Errorf("%w, with these slots open: %s", context.Cause(ctx), open).
		Next("run the same command again, or close them").Run("fix")
}

// asksForJSON is for a command line that could not be parsed.
var asksForJSON = regexp.MustCompile(`(^| )(--json|(-o|--output)[ =]?json)( |$)`)

func (a *app) execute(ctx context.Context, args []string) error {
	root := a.rootCommand()
	a.ui.Hide(append(secretsIn(root, args), text.URLPasswords(a.env.Getenv("CTL_ADDR"))...)...)
	root.SetIn(a.env.Stdin)
	root.SetOut(a.ui.Stdout())
	root.SetErr(a.ui.Stderr())
	root.InitDefaultHelpCmd() // now, so that arrange finds them
	root.InitDefaultCompletionCmd()
	arranged, err := a.arrange(root, args)
	command := root
	if err == nil {
		root.SetArgs(arranged)
		command, err = root.ExecuteContextC(ctx)
	}
	if err == nil || a.started {
		return err
	}
	if asksForJSON.MatchString(strings.Join(args, " ")) {
		a.ui.UseJSON(false)
	}
	if failure.KindOf(err) == failure.Usage {
		return err
	}
	return failure.Usage.Errorf("%s", strings.Join(strings.Fields(a.ui.Scrub(err.Error())), " ")).Next("%s --help", command.CommandPath())
}
