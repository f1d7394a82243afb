package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
)

func (a *app) keyslotCommand() *cobra.Command {
	var addr string
	command := &cobra.Command{
		Use:   "keyslot KEY...",
		Short: "Compute keys' slots, and say whether one command can use them all",
		Example: `  ctl keyslot user:1000
  ctl keyslot '{user:1000}:cart' '{user:1000}:likes' --addr 10.0.0.1:6379`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, keys []string) (err error) {
			var snap *topology.Snapshot
			if addr != "" {
				if _, snap, err = a.observe(command.Context(), addr, toRead, discover.Views); err != nil {
					return err
				}
			}
			a.ui.KeySlots(keys, snap)
			return nil
		},
	}
	command.Flags().StringVar(&addr, "addr", "", "also show the owners in the cluster at `ADDR`")
	return command
}
