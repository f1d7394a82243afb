package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/verb/roll"
)

type rollJSON struct {
	Command       string            `json:"command"`
	StartedBefore time.Time         `json:"started_before"`
	Steps         []roll.Step       `json:"steps"`
	Skipped       []topology.NodeID `json:"skipped"`
}

func rollJSONOf(a *roll.Action) *rollJSON {
	return &rollJSON{a.Command.Text, a.Cutoff.UTC(), append([]roll.Step{}, a.Steps...), append([]topology.NodeID{}, a.Skipped...)}
}

func (u *UI) rollPlan(a *roll.Action) {
	if len(a.Skipped) > 0 {
		u.Say("Skip %s that started after %s.", text.Count(len(a.Skipped), "node"), a.Cutoff.UTC().Format(time.RFC3339))
	}
	for _, step := range a.Steps {
		n, peer := a.Snapshot.Name(step.Node), a.Snapshot.Name(step.Peer)
		switch {
		case step.Kind == roll.Failover:
			u.bullet(fmt.Sprintf("promote %s, and make %s its replica", n, peer))
		case step.Kind == roll.Failback:
			u.bullet(fmt.Sprintf("make %s the primary again", n))
		case step.Downtime:
			u.bullet(fmt.Sprintf("save and restart %s, with DOWNTIME for its slots", n))
		default:
			u.bullet("restart " + n)
		}
	}
	if len(a.Steps) > 0 {
		u.Say("Each restart runs this in sh:")
		for line := range strings.SplitSeq(a.Command.Text, "\n") {
			u.Line("  %s", line)
		}
	}
}

// rollStarted gives the command for the rest ahead of time, since a run that is killed cannot.
func (u *UI) rollStarted(action operation.Action) {
	if a, ok := action.(*roll.Action); ok && len(a.Steps) > 0 {
		u.write(&u.err, "If this run is killed, continue it with:\n  "+text.Escape(u.Scrub(a.Rest.Line(u.wordsFor(a.Rest))))+"\n")
	}
}

func (u *UI) rolled(a *roll.Action) {
	u.Done("restarted %s, and the cluster is healthy.", text.Count(len(a.Snapshot.Nodes)-len(a.Skipped), "node"))
}

func (u *UI) rollStopped(a *roll.Action) {
	var done, all int
	for _, step := range a.Steps {
		if step.Kind == roll.Restart {
			if all++; step.Done {
				done++
			}
		}
	}
	u.Say("Stopped with %d of %s completed. If a node is down, start it before you go on.", done, text.Count(all, "restart"))
}
