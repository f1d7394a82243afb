package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"

	"github.com/ctl/ctl/internal/model/text"
)

var errNoAnswer = errors.New("standard input ended before an answer")

// Interactive reports whether standard input is a terminal.
func (u *UI) Interactive() bool {
	_, ok := terminal(u.streams.In)
	return ok
}

// Ask reads one line in answer to a question.
func (u *UI) Ask(ctx context.Context, question string) (string, error) {
	line, err := u.prompt(ctx, question, u.readLine)
	u.Hide(text.URLPasswords(line)...)
	return strings.TrimSpace(line), err
}

// AskSecret reads a line without showing it.
func (u *UI) AskSecret(ctx context.Context, question string) (string, error) {
	fd, isTerminal := terminal(u.streams.In)
	if !isTerminal {
		return u.prompt(ctx, question, u.readLine)
	}
	if state, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, state) }() // an interrupt would leave echo off
	}
	return u.prompt(ctx, question, func() (string, error) {
		secret, err := term.ReadPassword(fd)
		u.write(&u.side, "\n")
		return string(secret), err
	})
}

func (u *UI) readLine() (string, error) {
	line, err := u.answers.ReadSlice('\n') // fails on a line longer than the buffer
	if !u.Interactive() || err != nil {
		u.write(&u.side, "\n")
	}
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return "", errNoAnswer
	}
	return strings.TrimRight(string(line), "\r\n"), nil
}

// pose returns once the question has been written, after all that it is about.
func (u *UI) pose(ctx context.Context, question string) error {
	if err := u.stdout.queue.flush(ctx, essential); err != nil {
		return err
	}
	if err := u.stdout.failure(); err != nil && !readerLeft(err) {
		return fmt.Errorf("cannot show what the question is about: %w", err)
	}
	u.write(&u.side, text.Escape(question)+" ")
	return u.side.queue.flush(ctx, essential)
}

func (u *UI) prompt(ctx context.Context, question string, read func() (string, error)) (string, error) {
	u.Idle()
	if err := u.pose(ctx, question); err != nil {
		return "", err
	}
	type answer struct {
		line string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		line, err := read()
		answered <- answer{line, err}
	}()
	select {
	case a := <-answered:
		return a.line, a.err
	case <-ctx.Done():
		u.write(&u.side, "\n")
		return "", context.Cause(ctx)
	}
}

// CanAsk is also true in redis-cli's spelling, where scripts pipe their answers in.
func (u *UI) CanAsk() bool { return u.Interactive() || u.IsRedisCLI() }
