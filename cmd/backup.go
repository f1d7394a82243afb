package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/backup"
)

func (a *app) backupCommand() *cobra.Command {
	var o backup.Options
	command := &cobra.Command{
		Use:   "backup ADDR DIR",
		Short: "Save an RDB file for each shard, with a manifest",
		Long: `Save an RDB file of each shard in the directory DIR on this machine. ctl
verifies each file, and also writes manifest.json and nodes.json. The shards
are not all saved at the same instant.

ctl replaces an earlier backup in DIR only if it has saved every shard and no
slot moved meanwhile. To load a backup, use ctl restore.`,
		Example: `  ctl backup 10.0.0.1:6379 /var/backups/cluster/$(date +%F)
  ctl backup 10.0.0.1:6379 /var/backups/cluster/latest --from-replicas`,
		RunE: a.withNames(1, func(where, names []string) error {
			o.Dir = names[0]
			if err := backup.CheckDir(o.Dir); err != nil {
				return err
			}
			return a.operate(where, toRead, backup.Operation(o))
		}),
	}
	command.Flags().BoolVar(&o.FromReplicas, "from-replicas", false, "read each shard from a replica that has caught up, so that no primary forks")
	durationFlag(command.Flags(), &a.wait, "wait", defaultWait, time.Second, "wait this long for a replica to catch up, on top of the time that copying its data takes")
	a.changeFlags(command)
	return command
}
