package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/topology"
)

var settingsRead = []topology.Setting{
	topology.NodeTimeout, topology.FullCoverage, topology.ReplicaMigration, topology.AnnounceIP,
	topology.MaxBulkLen, topology.QueryBufferLimit, topology.TLSCluster, topology.TLSPort, topology.PlainPort,
	topology.Databases, topology.PrimaryUser, topology.PrimaryAuth,
	topology.MinReplicas, topology.SavePoints, topology.StopOnSaveError, topology.IgnoreMaxmemory,
	topology.AppendOnly, topology.EndpointType, topology.IdleTimeout,
	topology.AnnouncePort, topology.AnnounceTLSPort, topology.ClientIPv4, topology.ClientIPv6, topology.ClientPort, topology.ClientTLSPort,
}

// View reads only the node's view.
func (c *Conn) View(ctx context.Context) (*topology.View, error) {
	return c.parseView(c.do(ctx, "CLUSTER", "NODES"))
}

func (c *Conn) parseView(reply *redis.Cmd) (*topology.View, error) {
	listing, err := reply.Text()
	if err != nil {
		return nil, c.withAddr(err)
	}
	view, err := topology.ParseView(listing)
	if err == nil && view.Me() == nil {
		err = errors.New("it has no line for the node itself")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: CLUSTER NODES: %w", c.addr, err)
	}
	return view, nil
}

// Observe reads the node's view, vitals and settings in one round trip.
func (c *Conn) Observe(ctx context.Context) (*topology.Node, error) { return c.observe(ctx, nil) }

// ObserveAgain is Observe in three commands. It takes the settings from an earlier answer, unless
// that came from another process.
func (c *Conn) ObserveAgain(ctx context.Context, earlier *topology.Node) (*topology.Node, error) {
	n, err := c.observe(ctx, earlier)
	if err == nil && (n.ID != earlier.ID || n.RunID != earlier.RunID) {
		return c.Observe(ctx)
	}
	return n, err
}

func (c *Conn) observe(ctx context.Context, earlier *topology.Node) (*topology.Node, error) {
	commands := []command{{"CLUSTER", "NODES"}, {"CLUSTER", "INFO"}, {"INFO"}}
	const firstSetting = 3
	if earlier == nil {
		for _, name := range settingsRead {
			commands = append(commands, command{"CONFIG", "GET", string(name)}) // 6.2 takes one name a call
		}
	}
	replies, err := c.send(ctx, commands)
	if err != nil {
		return nil, err
	}
	view, err := c.parseView(replies[0])
	if err != nil {
		return nil, err
	}
	announced, _ := c.pool.Map.Announced(c.addr)
	n := &topology.Node{Member: *view.Me(), View: view, Dial: cmp.Or(announced, c.addr), IP: *c.ip.Load()}
	in := parseInfo(replies[1], replies[2])
	if in["loading"] == "1" {
		return nil, c.withAddr(errLoading)
	}
	n.Vitals, n.Zone = in.vitals(c.pool.Caches), in["availability_zone"]
	n.StateOK = in["cluster_state"] == "ok"
	n.HasStood = in.int("cluster_stats_messages_auth-req_sent") > 0 || replies[1].Err() != nil
	noteDenied(n, topology.CheckState, replies[1].Err())
	noteDenied(n, topology.CheckVitals, replies[2].Err())
	if earlier == nil {
		n.Settings = readSettings(replies[firstSetting:])
		noteDenied(n, topology.CheckSettings, replies[firstSetting].Err())
		if c.pool.learned.from(n); n.NeedsLocalIP() {
			n.LocalIP = c.localIP(ctx)
		}
	} else {
		n.Settings, n.LocalIP = maps.Clone(earlier.Settings), earlier.LocalIP
		if c.pool.learned.from(n); !earlier.Allowed(topology.CheckSettings) {
			n.Denied = append(n.Denied, topology.CheckSettings)
		}
	}
	if n.Memory.Policy != "" {
		n.Settings[topology.EvictionPolicy] = n.Memory.Policy
	}
	return n, nil
}

// errLoading is the reply that most commands give while a server loads. Those of Observe do not.
const errLoading = replyError("LOADING the dataset")

func noteDenied(n *topology.Node, check topology.Check, err error) {
	if err != nil {
		n.Denied = append(n.Denied, check)
	}
}

func readSettings(replies []*redis.Cmd) topology.Settings {
	settings := settingsIn(replies...)
	if settings[topology.PrimaryAuth] != "" {
		settings[topology.PrimaryAuth] = string(topology.FingerprintOf(settings[topology.PrimaryAuth]))
	}
	return settings
}

// Inspect adds ACL users, function libraries, the payload version and atomic migrations to what Observe
// found, in one round trip. The server is asked for each dialect's jobs, and answers in its own.
func (c *Conn) Inspect(ctx context.Context, n *topology.Node) error {
	migrates := c.migrates().ended.Load()
	replies, err := c.send(ctx, []command{
		{"FUNCTION", "LIST", "WITHCODE"}, {"FUNCTION", "DUMP"},
		askDialect, {"INFO", "commandstats"},
		{"ACL", "LIST"}, {"ACL", "USERS"},
	})
	if err != nil {
		return err
	}
	list, dump, offered := replies[0], replies[1], replies[2]
	n.Calls = c.callsIn(ctx, replies[3], migrates)
	if n.Users = readUsers(replies[4], replies[5]); n.Users == nil {
		n.Denied = append(n.Denied, topology.CheckUsers)
	}
	switch {
	case list.Err() == nil:
		n.Libraries, n.PayloadVersion = readLibraries(list), rdb.PayloadVersion(str(dump.Val()))
	case strings.HasPrefix(n.Server.Version, "6."):
		const redis6Payload = 9
		n.Libraries, n.PayloadVersion = map[string]string{}, redis6Payload
	default:
		noteDenied(n, topology.CheckLibraries, list.Err())
	}
	noteDenied(n, topology.CheckJobs, offered.Err())
	n.Dialect = dialectOf(offered)
	return c.ReadJobs(ctx, n)
}

var askDialect = command{"COMMAND", "INFO", "cluster|migration", "cluster|migrateslots"}

// Dialect is the node's commands for atomic migration. A node that will not say has none.
func (c *Conn) Dialect(ctx context.Context) topology.Dialect {
	return dialectOf(c.do(ctx, askDialect...))
}

// ReadJobs adds a primary's atomic migrations to a node whose Dialect is known.
func (c *Conn) ReadJobs(ctx context.Context, n *topology.Node) error {
	if n.Dialect == topology.NoAtomic || !n.IsPrimary() {
		return nil
	}
	jobs, err := c.Jobs(ctx, n.Dialect)
	if IsDenied(err) {
		noteDenied(n, topology.CheckJobs, err)
		return nil
	}
	for _, job := range jobs {
		if job.Active() {
			n.Jobs = append(n.Jobs, job)
		} else {
			n.PastJobs = append(n.PastJobs, job)
		}
	}
	return err
}
