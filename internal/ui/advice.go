package ui

import (
	"regexp"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
)

// SuggestWith sets the address and connection flags that suggested commands carry.
func (u *UI) SuggestWith(addrWords string) { u.addrWords.Store(&addrWords) }

var addrWord = regexp.MustCompile(` ADDR\b`)

func (u *UI) command(advice string) string {
	advice = u.Scrub(advice)
	if words := u.addrWords.Load(); words != nil {
		return addrWord.ReplaceAllLiteralString(advice, " "+*words)
	}
	return advice
}

// next prints advice. A command stays on one line, so that it can be copied.
func (u *UI) next(o *output, indent, advice string) {
	words, command, hasCommand := strings.Cut(u.command(advice), ": ctl ")
	switch {
	case strings.HasPrefix(words, "ctl "):
		u.write(o, indent+"next: "+text.Escape(u.command(advice))+"\n")
	case hasCommand:
		u.paragraph(o, plain, indent+"next: ", words+":")
		u.write(o, indent+"  ctl "+text.Escape(command)+"\n")
	default:
		u.paragraph(o, plain, indent+"next: ", words)
	}
}

// urlCredentials is for URLs that did not come from the operator, such as one in a file.
var urlCredentials = regexp.MustCompile(`(\w+://)\S*@`)

// Fail reports the error that ends a command.
func (u *UI) Fail(err error) {
	message := urlCredentials.ReplaceAllString(strings.ReplaceAll(u.Scrub(err.Error()), "\n", "; "), "${1}***@")
	advice := failure.AdviceOf(err).Line([]string{"ADDR"})
	u.Record(struct {
		Error  string `json:"error"`
		Advice string `json:"advice,omitempty"`
	}{message, u.command(advice)})
	u.paragraph(&u.err, red, "error: ", message)
	if advice != "" {
		u.next(&u.err, "", advice)
	}
}
