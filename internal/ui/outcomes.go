package ui

import "github.com/ctl/ctl/internal/verb/call"

// Outcomes prints each node's answer. Every line names its node, except that redis-cli's form names it only once.
func (u *UI) Outcomes(outcomes []call.Outcome, redisCLIForm bool) {
	u.Record(struct {
		Results []call.Outcome `json:"results"`
	}{outcomes})
	for _, o := range outcomes {
		lines := []string{o.Note}
		if o.Error != "" {
			lines = []string{"(error) " + o.Error}
		} else if o.Reply != nil && len(o.Reply.Lines()) > 0 {
			lines = o.Reply.Lines()
		}
		for i, line := range lines {
			if i > 0 && redisCLIForm {
				u.Line("%s", line)
			} else {
				u.Line("%s: %s", o.Addr, line)
			}
		}
	}
}
