package config

import (
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// RequirePass is the default user's password.
const RequirePass topology.Setting = "requirepass"

// plan refuses what cannot be set on every node.
func plan(readings []Reading, name topology.Setting, value string) (*Update, error) {
	update := &Update{Name: name, value: value}
	var lacking []*topology.Node
	for _, r := range readings {
		own, ok := spellingIn(r.Settings, name)
		if !ok {
			lacking = append(lacking, r.Node)
		}
		update.Nodes = append(update.Nodes, r.Node)
		update.Outcomes = append(update.Outcomes, &Outcome{Node: r.Node, State: Untouched, name: own, before: r.Settings})
	}
	switch {
	case len(lacking) == len(readings):
		return nil, failure.Refused.Errorf("no node has a setting named %.60q", name).Next("list them all").Run("config get", "*")
	case isParticular(name):
		return nil, failure.Refused.Errorf("%s differs from node to node, so ctl does not set it for a whole cluster", name).
			Next("change it on one node at a time, with CONFIG SET or in that node's configuration file")
	case len(lacking) > 0:
		return nil, failure.Refused.Errorf("there is no setting %s on %s", name, text.List(lacking)).Next("upgrade those nodes first")
	case slices.Contains(immutable, string(name)):
		return nil, failure.Refused.Errorf("%s cannot change while a server runs", name).Next("change it in each configuration file, and restart the nodes")
	}
	return update, nil
}

// passwordRisks is for a password that clients or replicas may not have yet.
func passwordRisks(readings []Reading, name topology.Setting, value string) (risks []advice.Risk) {
	if value != "" && name == RequirePass && slices.ContainsFunc(readings, func(r Reading) bool { return r.Settings[name] != value }) {
		risks = append(risks, "open connections stay, but every new one of the default user needs the new password, ctl's too")
	}
	other, isPassword := map[topology.Setting]topology.Setting{RequirePass: "masterauth", "masterauth": RequirePass}[canonical(name)]
	if isPassword && slices.ContainsFunc(readings, func(r Reading) bool {
		return r.Node.IsReplica() && r.Settings["masteruser"] == "" && r.Settings[other] != value
	}) {
		risks = append(risks, advice.Risk("replicas may be unable to reconnect to their primaries until "+other+" has the same value"))
	}
	return risks
}
