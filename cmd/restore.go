package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/transfer"
	"github.com/ctl/ctl/internal/verb/importer"
)

func (a *app) restoreCommand() *cobra.Command {
	var o transfer.Options
	command := &cobra.Command{
		Use:   "restore ADDR SOURCE...",
		Short: "Load a backup or RDB files into a cluster of any shape",
		Long: `Load each SOURCE, which is an RDB file or a backup directory from ctl or
redis-cli. Before it writes anything, ctl checks that every file is there and
whole, that the servers can read it, and that the data fits in memory.

ctl skips keys that the cluster already has with the same value, so running it
again finishes an interrupted restore.`,
		Example: `  ctl restore 10.0.0.1:6379 /var/backups/cluster/2027-01-01
  ctl restore 10.0.0.1:6379 dump.rdb --replace`,
		RunE: a.withWords(func(where, paths []string) error {
			return a.change(where, importer.Operation(&transfer.Files{Paths: paths}, o))
		}),
	}
	command.Flags().BoolVar(&o.Replace, "replace", false, "overwrite keys that the cluster has with other values")
	a.limitFlags(command)
	a.changeFlags(command)
	return command
}
