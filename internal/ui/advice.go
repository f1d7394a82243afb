package ui

import (
	"regexp"
	"strings"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/system/reword"
)

// Suggester gives the address and the flags that a suggested command needs beyond its own.
type Suggester func(advice.Command) []string

// SuggestWith completes suggested commands from now on.
func (u *UI) SuggestWith(s Suggester) { u.suggester.Store(&s) }

func (u *UI) wordsFor(a advice.Advice) []string {
	if suggest := u.suggester.Load(); suggest != nil && a.Command != nil {
		return (*suggest)(*a.Command)
	}
	return []string{"ADDR"}
}

// next prints advice. A command stays on one line, so that it can be copied.
func (u *UI) next(o *output, indent string, a advice.Advice) {
	switch {
	case a.Command == nil && a.Text == "":
	case a.Command == nil:
		u.paragraph(o, plain, indent+"next: ", a.Text)
	case a.Text == "":
		u.write(o, indent+"next: "+text.Escape(u.Scrub(a.Line(u.wordsFor(a))))+"\n")
	default:
		u.paragraph(o, plain, indent+"next: ", a.Text+":")
		u.write(o, indent+"  "+text.Escape(u.Scrub(a.Command.Line(u.wordsFor(a))))+"\n")
	}
}

// urlCredentials is for URLs that did not come from the operator, such as one in a file.
var urlCredentials = regexp.MustCompile(`(\w+://)\S*@`)

// Fail reports the error that ends a command.
func (u *UI) Fail(err error) {
	message := urlCredentials.ReplaceAllString(strings.ReplaceAll(u.Scrub(reword.Error(err)), "\n", "; "), "${1}***@")
	next := failure.AdviceOf(err)
	u.mu.Lock()
	u.document.failure = failureJSON{message, next.Line(u.wordsFor(next))}
	u.mu.Unlock()
	u.paragraph(&u.err, red, "error: ", message)
	u.next(&u.err, "", next)
}
