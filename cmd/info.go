package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
)

func (a *app) infoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "info ADDR",
		Short: "Show the shards with their slots, keys, memory and replicas",
		Example: `  ctl info 10.0.0.1:6379
  redis-cli cluster nodes | ctl info --topology -`,
		RunE: func(command *cobra.Command, args []string) error {
			addr, _, err := a.address(args, 0)
			var snap *topology.Snapshot
			if err == nil && a.topology != "" {
				snap, err = a.listing()
			} else if err == nil {
				_, snap, err = a.observe(command.Context(), addr, toRead, discover.Views)
			}
			if err != nil {
				return err
			}
			if a.redisCLI.Load() && !a.json {
				a.ui.RedisCLIInfo(snap)
			} else {
				a.ui.Shards(snap)
			}
			return nil
		},
	}
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}
