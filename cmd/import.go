package cmd

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/transfer"
)

type importFlags struct {
	transfer.Options
	from, user, pass string
	askPass          bool
}

func (a *app) importCommand() *cobra.Command {
	var f importFlags
	command := &cobra.Command{
		Use:   "import ADDR --from SOURCE",
		Short: "Copy the keys of a standalone server into the cluster",
		Long: `Copy every key of a standalone server into the cluster, with its expiry, and
its function libraries. Stop the source's writers first: a key that changes
after it was copied is not copied again. It exits 1 if anything is left behind,
and says what. Write the source as a rediss:// URL if it uses TLS.`,
		Example: `  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379
  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379 --from-askpass --move`,
		RunE: func(command *cobra.Command, args []string) error { return a.importKeys(command.Context(), args, f) },
	}
	flags := command.Flags()
	flags.StringVar(&f.from, "from", "", "the `SOURCE`, as host:port or a URL")
	flags.StringVar(&f.user, "from-user", "", "the source's ACL user `NAME`")
	flags.StringVar(&f.pass, "from-pass", "", "the source's `PASSWORD`")
	flags.BoolVar(&f.askPass, "from-askpass", false, "ask for the source's password")
	flags.BoolVar(&f.Move, "move", false, "delete each key from the source once the cluster has it")
	flags.Bool("copy", false, "keep the keys on the source, as is the default")
	flags.BoolVar(&f.Replace, "replace", false, "overwrite keys that the cluster has with other values")
	command.MarkFlagsMutuallyExclusive("copy", "move")
	_ = command.MarkFlagRequired("from") // the flag exists
	a.changeFlags(command)
	return command
}

func (a *app) importKeys(ctx context.Context, args []string, f importFlags) error {
	addr, _, err := a.address(args, 0)
	if err != nil {
		return err
	}
	seed, err := topology.ParseSeed(f.from)
	if err != nil {
		return usagef("--from: %w", err).Next("write it as host:port or redis://host:port")
	}
	cluster, err := a.connect(ctx, addr, toChange)
	if err != nil {
		return err
	}
	source, err := a.importSource(ctx, cluster.Options, seed, f)
	if err != nil {
		return err
	}
	var snap *topology.Snapshot
	var job *transfer.Job
	prepare := func() (_ bool, err error) {
		var findings health.Findings
		if snap, findings, err = cluster.Diagnose(ctx, discover.Full); err == nil {
			f.ReadOnly = a.simulate
			job, err = transfer.Prepare(ctx, source, cluster.Pool, snap, findings, f.Options)
		}
		return true, err
	}
	if _, err := prepare(); err != nil {
		return err
	}
	verb := map[bool]string{false: "Copy", true: "Move"}[f.Move]
	a.ui.Say("%s about %s and %s from %s into %s.", verb, text.Count(job.Keys, "key"), text.Bytes(job.Bytes), seed.Addr, text.Count(len(snap.Owners()), "shard"))
	a.ui.Record(struct {
		Keys int64 `json:"source_keys"`
	}{job.Keys})
	if ok, err := a.proceed(ctx, cluster, prepare); !ok {
		return err
	}
	result, err := job.Run(ctx, func(done int64) { a.ui.KeysDone(done, job.Keys) }, a.ui.Waiting)
	a.ui.Idle()
	a.ui.Record(result)
	a.ui.Say("Imported %s; %s there already; %s left behind.", text.Count(result.Imported, "key"), text.Number(result.Present), text.Number(result.LeftKeys))
	for _, what := range result.Left {
		a.ui.Say("Left behind: %s.", what)
	}
	return err
}

// importSource shares the cluster's certificates, but never its credentials. A bare address uses
// TLS if the cluster does, as in redis-cli.
func (a *app) importSource(ctx context.Context, o node.Options, seed topology.Seed, f importFlags) (_ *node.Conn, err error) {
	o.User, o.Password, o.ClientName, o.SeedHosts = cmp.Or(f.user, seed.User), cmp.Or(f.pass, seed.Password), "", nil
	if f.askPass {
		if o.Password, err = a.ui.AskSecret(ctx, "Password of the source:"); err != nil {
			return nil, usagef("--from-askpass: %w", err).Next("use --from-pass")
		}
	}
	if seed.TLS && o.TLS == nil {
		o.TLS, err = a.connection.tls.Load()
	} else if !seed.TLS && strings.Contains(f.from, "://") {
		o.TLS = nil
	}
	return a.newPool(o).At(seed.Addr, ""), err
}
