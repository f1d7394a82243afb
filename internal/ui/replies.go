package ui

import "github.com/ctl/ctl/internal/verb/call"

// replies prints each node's answer. Every line names its node, except that redis-cli's form names it only once.
func (u *UI) replies(outcomes []call.Outcome) {
	for _, o := range outcomes {
		lines := []string{o.Note}
		switch {
		case o.Error != "" && u.IsRedisCLI():
			lines = []string{o.Error}
		case o.Error != "":
			lines = []string{"(error) " + o.Error}
		case o.Reply != nil && len(o.Reply.Lines()) > 0:
			lines = o.Reply.Lines()
		}
		for i, line := range lines {
			if i > 0 && u.IsRedisCLI() {
				u.Line("%s", line)
			} else {
				u.Line("%s: %s", o.Addr, line)
			}
		}
	}
}
