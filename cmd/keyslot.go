package cmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/verb/keyslot"
)

func (a *app) keyslotCommand() *cobra.Command {
	var addr string
	command := &cobra.Command{
		Use:   "keyslot KEY...",
		Short: "Show which slot each key belongs to",
		Long: `Show the slot of each key. For several keys, also say whether they share a
slot, as they must for one command to use them all. ctl needs no server for
this.`,
		Example: `  ctl keyslot user:1000
  ctl keyslot '{user:1000}:cart' '{user:1000}:likes' --addr 10.0.0.1:6379`,
		RunE: func(_ *cobra.Command, keys []string) (err error) {
			if len(keys) == 0 {
				return a.wrongArguments()
			}
			var snap *topology.Snapshot
			if addr := cmp.Or(addr, strings.Join(a.context.file.Nodes, ",")); addr != "" {
				if snap, err = read(a, []string{addr}, views); err != nil {
					return err
				}
			}
			a.ui.KeySlots(keyslot.Locate(keys, snap))
			return nil
		},
	}
	command.Flags().StringVar(&addr, "addr", "", "also show which primary owns each slot in the cluster at `ADDR`")
	return command
}
