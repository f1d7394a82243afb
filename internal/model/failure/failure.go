// Package failure gives an error a kind, which decides the exit code, and a next step.
package failure

import (
	"errors"
	"fmt"

	"github.com/ctl/ctl/internal/model/advice"
)

// Kind says what sort of failure an error is.
type Kind int

// The kinds. An error without one is Incomplete.
const (
	Incomplete  Kind = iota // a change stopped part-way
	Usage                   // a bad flag, name or file
	Unreachable             // no address answered or let us in
	Refused                 // declined or unsafe, and nothing changed
)

// Error is a cause and what to do about it.
type Error struct {
	Kind   Kind
	Err    error
	Advice advice.Advice
}

// Errorf formats a cause of the given kind.
func (k Kind) Errorf(format string, args ...any) *Error {
	return &Error{Kind: k, Err: fmt.Errorf(format, args...)}
}

// Wrap gives err this kind and keeps its advice.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: k, Err: err, Advice: AdviceOf(err)}
}

// Next sets the advice's sentence. It must hold no text from a user or a server.
func (e *Error) Next(format string, args ...any) *Error { return e.Advise(advice.Say(format, args...)) }

// Run adds a command to the advice.
func (e *Error) Run(verb string, args ...string) *Error { return e.Advise(e.Advice.Run(verb, args...)) }

// Advise sets the advice.
func (e *Error) Advise(a advice.Advice) *Error {
	e.Advice = a
	return e
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// KindOf is the outermost kind in err.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Incomplete
}

// AdviceOf is the outermost advice in err, if it has any.
func AdviceOf(err error) advice.Advice {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Advice
	}
	return advice.Advice{}
}
