package destination

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Users lists the ACL users that are connected to a source, other than ctl's own. It is empty where
// ctl may not see them: no key is at stake, and a reader need not be allowed to.
func (c Checker) Users(ctx context.Context, from *topology.Node) ([]string, error) {
	clients, err := c.Pool.To(from).Clients(ctx)
	if node.IsUnavailable(err) {
		return nil, nil
	}
	users := map[string]bool{}
	for client := range clients {
		users[client.User] = true
	}
	delete(users, cmp.Or(c.Pool.User, "default"))
	delete(users, "")
	return slices.Sorted(maps.Keys(users)), err
}

// RequireUsers refuses a target that ctl can see would turn one of the source's users away.
func (c Checker) RequireUsers(ctx context.Context, from, to *topology.Node, users []string) error {
	source, target := c.Pool.To(from), c.Pool.To(to)
	for _, name := range users {
		there, errThere := source.User(ctx, name)
		here, errHere := target.User(ctx, name)
		turnedAway, err := there.Enabled && !admits(here, there), cmp.Or(errThere, errHere)
		if node.IsUnavailable(err) {
			turnedAway, err = target.LacksUser(ctx, name), nil
		}
		if err != nil {
			return err
		}
		if turnedAway {
			return failure.Refused.Errorf("clients are connected to %s as user %s, who could not log in to %s", from, text.Key(name), to).
				Next("give %s that ACL user, with the same password", to)
		}
	}
	return nil
}

// admits is false only if no client that logs in as there could log in as here.
func admits(here, there node.User) bool {
	shared := slices.ContainsFunc(there.Passwords, func(digest string) bool { return slices.Contains(here.Passwords, digest) })
	return here.Enabled && (here.NoPassword || there.NoPassword || shared)
}
