package cmd

import "github.com/spf13/cobra"

func (a *app) infoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "info ADDR",
		Short: "Show the shards with their slots, keys, memory and replicas",
		Example: `  ctl info 10.0.0.1:6379
  redis-cli cluster nodes | ctl info --topology -`,
		RunE: func(_ *cobra.Command, args []string) error {
			snap, err := read(a, args, views)
			if err == nil {
				a.ui.Info(snap)
			}
			return err
		},
	}
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}
