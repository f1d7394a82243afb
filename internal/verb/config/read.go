package config

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Report is settings across a cluster.
type Report struct {
	Nodes     []*topology.Node // every member
	Rows      []Row
	Unread    []Unread
	Unmatched []string // the patterns that match nothing on any node that was read
}

// Unread is a node whose settings are not known.
type Unread struct {
	ID    topology.NodeID `json:"id"`
	Addr  topology.Addr   `json:"addr"`
	Error string          `json:"error"`
}

func (u Unread) String() string { return fmt.Sprintf("%s (%s)", u.Addr, u.Error) }

// Get reads the settings that match the patterns.
func Get(ctx context.Context, s *operation.Session, patterns ...string) (Report, error) {
	report, readings, err := read(ctx, s, patterns...)
	report.Rows = Rows(readings)
	return report, err
}

// Diff reads the settings that have drifted.
func Diff(ctx context.Context, s *operation.Session) (Report, error) {
	report, err := Get(ctx, s, "*")
	report.Rows = Drift(report.Rows)
	return report, err
}

// Gaps is an error unless every node was read and every pattern matched.
func (r Report) Gaps() error {
	switch {
	case len(r.Unread) > 0:
		return failure.Incomplete.Errorf("could not read the settings of %s", text.List(r.Unread)).
			Next("start those nodes or remove them, and allow this user CONFIG GET; then run it again")
	case len(r.Unmatched) > 0:
		return failure.Usage.Errorf("no setting matches %.60q", r.Unmatched[0]).Next("list them all").Run("config get", "*")
	}
	return nil
}

// Verdict is an error unless a diff is whole and empty.
func (r Report) Verdict() error {
	if err := r.Gaps(); err != nil || len(r.Rows) == 0 {
		return err
	}
	return failure.Incomplete.Errorf("the nodes differ in %s", text.Count(len(r.Rows), "setting")).
		Next("set the same value on every node").Run("config set", string(r.Rows[0].Name), "VALUE")
}

func read(ctx context.Context, s *operation.Session, patterns ...string) (report Report, readings []Reading, err error) {
	snap, err := s.Snapshot(ctx, discover.Views)
	if err != nil {
		return report, nil, err
	}
	type answer struct {
		matches []topology.Settings
		problem string
	}
	answers := wait.All(snap.Nodes, func(n *topology.Node) answer {
		if !n.Live() {
			return answer{problem: "it " + n.Fault.Detail}
		}
		matches, err := s.Cluster.At(n.Dial, n.Hostname).Settings(ctx, patterns...)
		if err != nil {
			return answer{problem: node.Cause(err)}
		}
		return answer{matches: matches}
	})
	report.Nodes = snap.Nodes
	matched := map[string]bool{}
	for i, n := range snap.Nodes {
		if answers[i].problem != "" {
			report.Unread = append(report.Unread, Unread{n.ID, n.Addr, answers[i].problem})
			continue
		}
		all := topology.Settings{}
		for j, match := range answers[i].matches {
			maps.Copy(all, match)
			matched[patterns[j]] = matched[patterns[j]] || len(match) > 0
		}
		readings = append(readings, Reading{n, all})
	}
	report.Unmatched = slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return matched[p] })
	return report, readings, nil
}
