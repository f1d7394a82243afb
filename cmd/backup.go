package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/backup"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup ADDR DIR",
		Short: "Save an RDB file for each shard, and nodes.json",
		Long: `Stream a snapshot from each primary into DIR, and verify it. Nothing in DIR
changes unless every shard is saved and no slot moved meanwhile. The shards'
snapshots are not from the same instant.`,
		Example: `  ctl backup 10.0.0.1:6379 /var/backups/cluster/$(date +%F)`,
		RunE:    a.withNames(1, func(where, names []string) error { return a.operate(where, toRead, backup.Operation(names[0])) }),
	}
	a.changeFlags(command)
	return command
}
