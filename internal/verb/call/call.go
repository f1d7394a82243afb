// Package call sends one request to many nodes.
package call

import (
	"context"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// Outcome is one node's answer, or why it gave none.
type Outcome struct {
	ID    topology.NodeID `json:"id"`
	Addr  topology.Addr   `json:"addr"`
	Reply *node.Reply     `json:"reply,omitempty"`
	Note  string          `json:"note,omitempty"`
	Error string          `json:"error,omitempty"`
}

// request is what to do on one node.
type request func(ctx context.Context, conn *node.Conn, outcome *Outcome) error

// send makes the request of all the nodes at once. It fails if any of them does, dead ones included.
func send(ctx context.Context, pool *node.Pool, nodes []*topology.Node, request request) ([]Outcome, error) {
	outcomes := wait.All(nodes, func(n *topology.Node) Outcome {
		outcome := Outcome{ID: n.ID, Addr: n.Addr}
		if !n.Live() {
			outcome.Error = "it " + n.Fault.Detail
		} else if err := request(ctx, pool.To(n), &outcome); err != nil {
			outcome.Error, outcome.Note = node.Cause(err), ""
		}
		return outcome
	})
	if failed := Failed(outcomes); len(failed) > 0 {
		next := "correct what those nodes report, then run the command again"
		if slices.ContainsFunc(outcomes, func(o Outcome) bool { return strings.HasPrefix(o.Error, "MOVED ") }) {
			next = "ctl call sends to every node, but only one owns a key; for a command with a key, use redis-cli -c"
		}
		return outcomes, failure.Incomplete.Errorf("the command failed on %d of %s: %s", len(failed), text.Count(len(nodes), "node"), text.List(failed)).Next("%s", next)
	}
	return outcomes, nil
}

// Failed lists the nodes that gave an error, or no answer.
func Failed(outcomes []Outcome) (failed []topology.Addr) {
	for _, outcome := range outcomes {
		if outcome.Error != "" {
			failed = append(failed, outcome.Addr)
		}
	}
	return failed
}
