package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/topology"
	"github.com/ctl/ctl/internal/wait"
)

// The lease is a client name. A run that changes the cluster carries it on every connection, to
// every node, and goes ahead only if it then sees no other. So it needs no key, survives
// failovers, and lasts exactly as long as a server could still execute one of the run's requests.
const leasePrefix = "ctl-lease/"

var unfitForName = regexp.MustCompile(`[^\w.@-]`)

// LeaseName is the client name for this process. Names sort by their start time.
func LeaseName(verb string) string {
	host, _ := os.Hostname()
	if account, err := user.Current(); err == nil {
		host = account.Username + "@" + host
	}
	start := time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z")
	return fmt.Sprintf("%s%s/%s/%s/%d", leasePrefix, start, verb, unfitForName.ReplaceAllString(host, "_"), os.Getpid())
}

// Holder is another run's lease name.
type Holder string

func (h Holder) String() string {
	parts := strings.Split(strings.TrimPrefix(string(h), leasePrefix), "/")
	if len(parts) != 4 {
		return string(h)
	}
	start, _, _ := strings.Cut(parts[0], ".")
	return fmt.Sprintf("ctl %s by %s (pid %s, since %sZ)", parts[1], parts[2], parts[3], start)
}

// Holder is the oldest other run that is connected to one of the nodes, or "".
func (c *Cluster) Holder(ctx context.Context, nodes []*topology.Node) (Holder, error) {
	type listing struct {
		names map[string]bool
		err   error
	}
	var oldest Holder
	for _, l := range wait.All(nodes, func(n *topology.Node) listing {
		names, err := within(ctx, c, func(ctx context.Context) (map[string]bool, error) {
			return c.At(n.Dial, n.Hostname).ClientNames(ctx, leasePrefix)
		})
		return listing{names, err}
	}) {
		if l.err != nil {
			return "", l.err
		}
		for name := range l.names {
			if name != c.ClientName && (oldest == "" || Holder(name) < oldest) {
				oldest = Holder(name)
			}
		}
	}
	return oldest, nil
}

// Lease makes sure that no other run is changing the nodes, to which this one must have connected
// already. It then keeps those connections from idling out, until the pool closes.
func (c *Cluster) Lease(ctx context.Context, nodes []*topology.Node) error {
	// A server needs a moment to notice a dead process. Of two runs that start together, the
	// older one waits longer, and so outlasts the other.
	const grace = 300 * time.Millisecond
	var holder Holder
	errHeld := errors.New("held")
	free := func() (err error) {
		if holder, err = c.Holder(ctx, nodes); holder != "" {
			return errHeld
		}
		return err
	}
	err := wait.Poll(ctx, grace, free)
	if errors.Is(err, errHeld) && holder > Holder(c.ClientName) {
		err = wait.Poll(ctx, c.ConnectTimeout, free)
	}
	switch {
	case errors.Is(err, errHeld):
		return failure.Refused.Errorf("another run holds the cluster: %s", holder).
			Next("wait for that process to end, or stop it; its lease ends with it")
	case node.IsDenied(err), node.IsUnsupported(err):
		return failure.Refused.Errorf("cannot tell whether another run holds the cluster: %w", err).
			Next("allow this user CLIENT LIST")
	case err != nil:
		return failure.Refused.Wrap(err)
	}
	for _, n := range nodes {
		go keepAlive(context.WithoutCancel(ctx), c.At(n.Dial, n.Hostname), c.Closed())
	}
	return nil
}

func keepAlive(ctx context.Context, conn *node.Conn, closed <-chan struct{}) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-closed:
			return
		case <-ticker.C:
			_, _ = conn.Ping(ctx) // a failure only means that the next one reconnects
		}
	}
}
