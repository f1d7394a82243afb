package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/system/pace"
)

// The flags that several commands have.

type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
)

func (a *app) globalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	printing.declare(flags, func() {
		a.output = textOutput
		flags.BoolVar(&a.json, "json", false, "print the result as one JSON document")
		flags.VarP(choice[outputFormat]{&a.output, []outputFormat{textOutput, jsonOutput}}, "output", "o", "the `FORMAT` of the result: text or json")
		flags.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress, and only the notes about a risk")
	})
	connecting.declare(flags, func() {
		flags.String("context", "", "read the addresses and flags from the context `NAME|FILE` (default $CTL_CONTEXT)")
		flags.BoolVar(&a.cache, "cache", false, "the cluster is a cache: moves and loads may evict keys, and a full node is no finding")
		a.connection.register(flags)
	})
}

func (a *app) changeFlags(command *cobra.Command) {
	flags := command.Flags()
	confirming.declare(flags, func() {
		flags.BoolVar(&a.simulate, "simulate", false, "show the plan and change nothing (also --dry-run)")
		flags.BoolVarP(&a.yes, "yes", "y", false, "go ahead without asking")
	})
}

func (a *app) moveFlags(command *cobra.Command) {
	const defaultPipeline = 1000
	flags, m := command.Flags(), &a.moves
	moving.declare(flags, func() {
		choiceFlag(command, &m.Engine, "engine", "move keys with MIGRATE (classic) or with the servers' atomic slot migration", migrate.Auto, migrate.Classic, migrate.Atomic)
		flags.IntVar(&m.Pipeline, "pipeline", defaultPipeline, "put at most `N` keys in one MIGRATE")
		durationFlag(flags, &m.Timeout, "timeout", 0, time.Millisecond, "the timeout of MIGRATE; a bare number is milliseconds (default 3/4 of cluster-node-timeout)")
		flags.StringVar(&m.RescueDir, "rescue-dir", ".", "when two nodes have the same key, save the copy that ctl deletes to a file in `DIR`")
	})
	a.limitFlags(command)
}

func (a *app) limitFlags(command *cobra.Command) {
	flags, m := command.Flags(), &a.moves
	limiting.declare(flags, func() {
		durationFlag(flags, &m.MaxStall, "max-stall", pace.DefaultStall, time.Millisecond, "size each batch of keys to block a server for about this long")
		durationFlag(flags, &m.MaxKeyStall, "max-key-stall", time.Second, time.Millisecond, "do not send a key in one piece if that would block a server for longer than this")
		flags.Int64Var(&m.LimitKeys, "limit-keys", 0, "send at most `N` keys a second")
		flags.Var(size{&m.LimitBytes}, "limit-bytes", "send at most this much a second, such as 50MB")
	})
}

func (a *app) savePlanFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.savePlan, "save-plan", "", "write the plan to `FILE`, for ctl apply")
}

const defaultWait = 30 * time.Second

func (a *app) waitFlag(command *cobra.Command) {
	durationFlag(command.Flags(), &a.wait, "wait", defaultWait, time.Second, "wait this long at each step for nodes to agree or sync; without this flag, ctl waits longer for a sync that is making progress")
}

func (a *app) zoneFlag(command *cobra.Command) {
	command.Flags().StringArrayVar(&a.zones, "zone", nil, "say which zone a host or node is in, as `HOST_OR_NODE=ZONE`; repeatable")
}

func (a *app) topologyFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.topology, "topology", "", "work offline from saved CLUSTER NODES output or a nodes.conf in `FILE` (- for standard input)")
}

func periodFlag(command *cobra.Command, period *time.Duration) {
	durationFlag(command.Flags(), period, "period", 5*time.Second, time.Second, "with --by cpu or network, measure for this long")
}

func ignoreFlag(command *cobra.Command, codes *[]string) {
	command.Flags().StringSliceVar(codes, "ignore", nil, "leave out the warnings with this `CODE`; repeatable")
}
