package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/system/pace"
)

// The flags that several commands have.

func (a *app) changeFlags(command *cobra.Command) {
	command.Flags().BoolVar(&a.simulate, "simulate", false, "show the plan and change nothing (also --dry-run)")
	command.Flags().BoolVar(&a.yes, "yes", false, "do not ask for confirmation")
}

func (a *app) moveFlags(command *cobra.Command) {
	const defaultPipeline = 1000
	flags, m := command.Flags(), &a.moves
	choiceFlag(command, &m.Engine, "engine", "how slots move", migrate.Auto, migrate.Classic, migrate.Atomic)
	flags.IntVar(&m.Pipeline, "pipeline", defaultPipeline, "put at most `N` keys in one MIGRATE")
	durationFlag(flags, &m.Timeout, "timeout", 0, time.Millisecond, "let a source wait this long for its target; a bare number is milliseconds (default 3/4 of cluster-node-timeout)")
	a.limitFlags(command)
	flags.StringVar(&m.RescueDir, "rescue-dir", ".", "save the losing copies of duplicate keys in `DIR`")
}

func (a *app) limitFlags(command *cobra.Command) {
	flags, m := command.Flags(), &a.moves
	durationFlag(flags, &m.MaxStall, "max-stall", pace.DefaultStall, time.Millisecond, "size each round trip to hold a server about this long")
	durationFlag(flags, &m.MaxKeyStall, "max-key-stall", time.Second, time.Millisecond, "do not send a key whole if that would hold a server longer than this")
	flags.Int64Var(&m.LimitKeys, "limit-keys", 0, "send at most `N` keys a second")
	flags.Var(size{&m.LimitBytes}, "limit-bytes", "send at most this much a second, such as 50MB")
}

func (a *app) savePlanFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.savePlan, "save-plan", "", "write the plan to `FILE`, for ctl apply")
}

const defaultWait = 30 * time.Second

func (a *app) waitFlag(command *cobra.Command) {
	durationFlag(command.Flags(), &a.wait, "wait", defaultWait, time.Second, "give the nodes this long to agree or sync at each step; unless given, a sync that makes progress gets longer")
}

func (a *app) zoneFlag(command *cobra.Command) {
	command.Flags().StringArrayVar(&a.zones, "zone", nil, "put a host or node in a zone, as `HOST_OR_NODE=ZONE`; repeatable")
}

func (a *app) topologyFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.topology, "topology", "", "work offline from saved CLUSTER NODES output or a nodes.conf in `FILE` (- for standard input)")
}

func periodFlag(command *cobra.Command, period *time.Duration) {
	durationFlag(command.Flags(), period, "period", 5*time.Second, time.Second, "measure cpu and network for this long")
}
