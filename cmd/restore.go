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
		Long: `Load each SOURCE: a backup directory from ctl or redis-cli, or an RDB file.
Before it writes anything, ctl checks that every file is there and whole, that
the cluster can read it, and that the data fits. Keys that the cluster has with
the same value are skipped, so running it again finishes an interrupted restore.`,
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
