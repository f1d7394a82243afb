package ui

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/figures"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/verb/top"
)

// ErrEnough ends ctl top because the operator has quit, or its output takes no more. Close reports
// a write that failed.
var ErrEnough = errors.New("no more samples are wanted")

// Top shows the samples of ctl top: on a screen that it redraws, or one after another.
type Top struct {
	ui     *UI
	ctx    context.Context
	stop   context.CancelCauseFunc
	screen *screen // nil until the first sample, and without a terminal
	last   top.Sample
}

// Top returns a context that ends with ErrEnough when the operator quits. The caller must call End.
func (u *UI) Top(ctx context.Context) (*Top, context.Context) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.document.inLines = true
	t := &Top{ui: u}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	return t, t.ctx
}

// Show waits for a reader that is slow, so that samples do not pile up.
func (t *Top) Show(s top.Sample) error {
	u := t.ui
	switch t.last = s; {
	case u.document.wanted:
		u.stdout.send(essential, u.encodeDocument(u.sampleDocument(s)))
	case u.out.height == 0:
		u.write(&u.out, strings.Join(u.frame(u.out, s, ""), "\n")+"\n\n")
	default:
		if t.screen == nil {
			t.screen = u.openScreen(func() { t.stop(ErrEnough) })
		}
		t.screen.show(func(o output, hint string) []string { return u.frame(o, s, hint) })
	}
	if err := u.stdout.queue.flush(t.ctx, essential); err != nil {
		return err
	}
	if u.stdout.failure() != nil {
		return ErrEnough
	}
	return nil
}

// End gives the terminal back. With keep, the last sample stays on it.
func (t *Top) End(keep bool) {
	defer t.stop(nil)
	if t.screen == nil {
		return
	}
	if o := t.screen.close(); keep {
		o.height = max(o.height-1, 1) // for the prompt
		t.ui.write(&t.ui.out, strings.Join(t.ui.frame(o, t.last, ""), "\n")+"\n")
	}
}

func (u *UI) sampleDocument(s top.Sample) document {
	d := document{inLines: true}
	findings := u.findingsJSON(s.Findings, s.Skipped)
	if s.Err != nil {
		next := failure.AdviceOf(s.Err)
		findings.Status, d.failure = health.Error, failureJSON{s.Err.Error(), next.Line(u.wordsFor(next))}
	}
	d.report = struct {
		*findingsJSON
		Time        time.Time      `json:"time"`
		Unconfirmed int            `json:"unconfirmed"`
		Nodes       []figures.Node `json:"nodes"`
		Moves       []top.Move     `json:"moves"`
	}{findings, s.Time.UTC().Truncate(time.Millisecond), s.Unconfirmed, append([]figures.Node{}, s.Nodes...), append([]top.Move{}, s.Moves...)}
	return d
}
