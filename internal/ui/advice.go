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

func (u *UI) next(o *output, indent string, a advice.Advice) {
	if lines := u.layOutNext(o, indent, a); lines != "" {
		u.write(o, lines)
	}
}

// layOutNext keeps a command on one line, so that it can be copied.
func (u *UI) layOutNext(o *output, indent string, a advice.Advice) string {
	switch {
	case a.Command == nil && a.Text == "":
		return ""
	case a.Command == nil:
		return u.layOut(o, plain, indent+"next: ", a.Text)
	case a.Text == "":
		return indent + "next: " + text.Escape(u.Scrub(a.Line(u.wordsFor(a)))) + "\n"
	}
	return u.layOut(o, plain, indent+"next: ", a.Text+":") + indent + "  " + text.Escape(u.Scrub(a.Command.Line(u.wordsFor(a)))) + "\n"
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
