package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// The lease is a client name. A run that changes the cluster carries it on every connection, to
// every node, and goes ahead only if it then sees no other. So it needs no key, survives
// failovers, and lasts exactly as long as a server could still execute one of the run's requests.
const leasePrefix = "ctl-lease/"

// ErrOtherRun is why a lease was not given.
var ErrOtherRun = errors.New("another run holds the cluster")

var unfitForName = regexp.MustCompile(`[^\w.@-]`)

// LeaseName is the client name for this process. Names sort by their start time.
func LeaseName(verb string) string {
	host, _ := os.Hostname() // it only labels the lease
	if account, err := user.Current(); err == nil {
		host = account.Username + "@" + host
	}
	start := time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z")
	return fmt.Sprintf("%s%s/%s/%s/%d", leasePrefix, start, verb, unfitForName.ReplaceAllString(host, "_"), os.Getpid())
}

// OtherRun is another run's lease name.
type OtherRun string

func (h OtherRun) String() string {
	parts := strings.Split(strings.TrimPrefix(string(h), leasePrefix), "/")
	if len(parts) != 4 {
		return string(h)
	}
	start, _, _ := strings.Cut(parts[0], ".")
	return fmt.Sprintf("ctl %s by %s (pid %s, since %sZ)", parts[1], parts[2], parts[3], start)
}

// clientNames returns what it could read, along with any error.
func (c *Cluster) clientNames(ctx context.Context, nodes []*topology.Node) (names []string, err error) {
	type listing struct {
		clients map[node.Client]bool
		err     error
	}
	for _, l := range wait.All(nodes, func(n *topology.Node) listing {
		clients, err := within(ctx, c, c.At(n.Dial, n.Hostname).Clients)
		return listing{clients, err}
	}) {
		err = cmp.Or(err, l.err)
		for client := range l.clients {
			names = append(names, client.Name)
		}
	}
	return names, err
}

// otherRunAmong is the oldest other run, or "".
func (c *Cluster) otherRunAmong(names []string) (oldest OtherRun) {
	for _, name := range names {
		if strings.HasPrefix(name, leasePrefix) && name != c.ClientName && (oldest == "" || OtherRun(name) < oldest) {
			oldest = OtherRun(name)
		}
	}
	return oldest
}

// Lease shows this run on each of the nodes, and then makes sure that no other is there.
func (c *Cluster) Lease(ctx context.Context, nodes []*topology.Node) error {
	err := cmp.Or(wait.All(nodes, func(n *topology.Node) error { return c.Presence().Keep(ctx, c.At(n.Dial, n.Hostname)) })...)
	if err == nil {
		err = c.requireAlone(ctx, nodes)
	}
	if err != nil {
		c.Presence().Drop()
	}
	return failure.Refused.Wrap(err)
}

// RenewLease takes the lease again if every connection has been closed since it was taken. What
// was read before that is out of date.
func (c *Cluster) RenewLease(ctx context.Context) error {
	if c.Presence().Holds(ctx) {
		return nil
	}
	return c.ConfirmLease(ctx)
}

// ConfirmLease looks for other runs again, whether or not the connections have lasted.
func (c *Cluster) ConfirmLease(ctx context.Context) error {
	if c.ClientName == "" {
		return nil
	}
	c.mu.Lock()
	known := c.last != nil
	c.mu.Unlock()
	if !known { // the nodes are in no cluster yet, and examining them takes the lease
		return nil
	}
	snap, err := c.Snapshot(ctx, Views)
	if err != nil {
		return err
	}
	return c.Lease(ctx, snap.Live())
}

func (c *Cluster) requireAlone(ctx context.Context, nodes []*topology.Node) error {
	// A server needs a moment to notice a dead process. Of two runs that start together, the
	// older one waits longer, and so outlasts the other.
	const grace = 300 * time.Millisecond
	var other OtherRun
	free := func() error {
		names, err := c.clientNames(ctx, nodes)
		if other = c.otherRunAmong(names); other != "" {
			return ErrOtherRun
		}
		return err
	}
	err := wait.Poll(ctx, grace, free)
	if errors.Is(err, ErrOtherRun) && other > OtherRun(c.ClientName) {
		err = wait.Poll(ctx, c.ConnectTimeout, free)
	}
	switch {
	case errors.Is(err, ErrOtherRun):
		return failure.Refused.Errorf("%w: %s", ErrOtherRun, other).
			Next("wait for that process to end, or stop it; it leaves no lock behind")
	case node.IsUnavailable(err):
		return failure.Refused.Errorf("cannot tell whether another run holds the cluster: %w", err).
			Next("allow this user CLIENT LIST")
	}
	return err
}
