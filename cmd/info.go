package cmd

import "github.com/spf13/cobra"

func (a *app) infoCommand() *cobra.Command {
	var wide bool
	command := &cobra.Command{
		Use:   "info ADDR",
		Short: "Show the shards with their slots, keys, memory and replicas",
		Long: `Show the shards with their slots, keys, memory and replicas.

With --wide, show a row for each node instead: its role, zone and version, its
memory and maxmemory, requests a second, clients, evicted keys, and the bytes by
which a replica lags. A * marks a node that stands out, a ! one that is not up,
and a ? a figure that is unknown.`,
		Example: `  ctl info 10.0.0.1:6379
  ctl info 10.0.0.1:6379 --wide
  redis-cli cluster nodes | ctl info --topology -`,
		RunE: func(_ *cobra.Command, args []string) error {
			snap, err := read(a, args, views)
			if err == nil {
				a.ui.Info(snap, wide)
			}
			return err
		},
	}
	command.Flags().BoolVar(&wide, "wide", false, "show a row for each node, with its load")
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}
