package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/topology"
)

// setups reports the differences that show only after a failover, a restart or a move.
func (e *examiner) setups() {
	e.compare(ModuleMismatch, e.Live(), "modules differ", advice.Say("load the same modules on every node"),
		func(n *topology.Node) (string, bool) { return describeModules(n.Modules), n.Server.Version != "" })
	e.persistence()
	e.primaryLogins()
	e.users()
}

func describeModules(modules map[string]int64) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		names = append(names, fmt.Sprintf("%s@%d", name, modules[name]))
	}
	return cmp.Or(strings.Join(names, "+"), "none")
}

// persistence compares nodes of one role, since it is common to save only on replicas.
func (e *examiner) persistence() {
	for _, name := range []topology.Setting{topology.AppendOnly, topology.SavePoints} {
		next := advice.Say("give them the same %s, with CONFIG SET and in their configuration files", name)
		e.compare(PersistenceMismatch, e.LivePrimaries(), string(name)+" differs among primaries", next, quoted(name))
		e.compare(PersistenceMismatch, e.Where((*topology.Node).IsReplica), string(name)+" differs among replicas", next, quoted(name))
	}
}

func quoted(name topology.Setting) func(*topology.Node) (string, bool) {
	return func(n *topology.Node) (string, bool) {
		value, known := n.Settings[name]
		return strconv.Quote(value), known
	}
}

func (e *examiner) primaryLogins() {
	next := advice.Say("give every node the same masteruser and masterauth, since a failover turns a primary into a replica")
	e.compare(MasterauthMismatch, e.Live(), "masteruser differs", next, quoted(topology.PrimaryUser))
	passwords := labels{}
	e.compare(MasterauthMismatch, e.Live(), "masterauth differs", next, func(n *topology.Node) (string, bool) {
		fingerprint, known := n.Settings[topology.PrimaryAuth]
		if fingerprint == "" {
			return "not set", known
		}
		return passwords.of("password", topology.Fingerprint(fingerprint)), true
	})
}

func (e *examiner) users() {
	const mostFindings = 10
	nodes := e.Where(func(n *topology.Node) bool { return n.Users != nil })
	names, releases := map[string]bool{}, map[topology.Server][]*topology.Node{}
	for _, n := range nodes {
		releases[n.Server] = append(releases[n.Server], n)
		for name := range n.Users {
			names[name] = true
		}
	}
	next := advice.Say("define the same ACL users on every node, since servers do not share them")
	before := len(e.found)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if len(e.found)-before >= mostFindings {
			return
		}
		subject, logins, rules := fmt.Sprintf("ACL user %q differs", name), labels{}, labels{}
		e.compare(UserMismatch, nodes, subject, next, func(n *topology.Node) (string, bool) {
			if _, exists := n.Users[name]; exists {
				return "present", true
			}
			return "missing", true
		})
		e.compare(UserMismatch, nodes, subject+" in its passwords or its on/off state", next, func(n *topology.Node) (string, bool) {
			return logins.of("login", n.Users[name].Login), n.Users[name].Login != ""
		})
		for _, n := range nodes {
			if same := releases[n.Server]; same[0] == n {
				e.compare(UserMismatch, same, subject+" in its permissions", next, func(n *topology.Node) (string, bool) {
					return rules.of("rule set", n.Users[name].Rules), n.Users[name].Rules != ""
				})
			}
		}
	}
}

// labels numbers fingerprints as they come, so that a message can tell them apart without showing them.
type labels map[topology.Fingerprint]int

func (l labels) of(noun string, f topology.Fingerprint) string {
	if f != "" && l[f] == 0 {
		l[f] = len(l) + 1
	}
	return fmt.Sprintf("%s %d", noun, l[f])
}
