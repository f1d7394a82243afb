// Package advice says what an operator should do next: a sentence, and perhaps a command to run.
package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/text"
)

// Advice is a sentence, a command, or a sentence that leads to a command.
type Advice struct {
	Text    string
	Command *Command
}

// Command is a ctl command for the cluster at hand. Whoever prints it adds the cluster's address
// and the connection flags.
type Command struct {
	Verb string
	Lead []string // the arguments that go before the address
	Args []string
	At   string // the addresses to use instead of the cluster's, joined by commas
}

// Say is advice in words. They must hold no text from a user or a server.
func Say(format string, args ...any) Advice { return Advice{Text: fmt.Sprintf(format, args...)} }

// Run is advice to run a command.
func Run(verb string, args ...string) Advice { return Advice{}.Run(verb, args...) }

// Run adds a command to the sentence.
func (a Advice) Run(verb string, args ...string) Advice {
	a.Command = &Command{Verb: verb, Args: args}
	if verb == "add-node" {
		a.Command.Lead = []string{"NEW"}
	}
	return a
}

// Then is advice to follow a first, and next after it. Only next's command is kept as one.
func (a Advice) Then(next Advice) Advice {
	first := a.Text
	if a.Command != nil {
		first = strings.TrimPrefix(first+" with ", " with ") + a.Command.Line(nil)
	}
	if first != "" {
		next.Text = first + "; then, " + next.Text
	}
	return next
}

// Line is the advice on one line. cluster is the address and the connection flags.
func (a Advice) Line(cluster []string) string {
	if a.Command == nil {
		return a.Text
	}
	return strings.TrimPrefix(a.Text+": ", ": ") + a.Command.Line(cluster)
}

// Line is the command as a shell takes it.
func (c *Command) Line(cluster []string) string {
	if c.At != "" {
		cluster = append([]string{c.At}, cluster[min(len(cluster), 1):]...)
	}
	return text.Shell(slices.Concat([]string{"ctl"}, strings.Fields(c.Verb), c.Lead, cluster, c.Args)...)
}

// Risk is a sentence on what a cluster will be worse off for after a change.
type Risk string
