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
		Long: `Stream a snapshot of each shard into the local directory DIR, verify it, and
write manifest.json and nodes.json. An earlier backup in DIR is replaced only
if every shard is saved and no slot moved meanwhile. The shards' snapshots are
not from the same instant.`,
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
	command.Flags().BoolVar(&o.FromReplicas, "from-replicas", false, "read a replica of each shard, once it has caught up, so that no primary forks")
	durationFlag(command.Flags(), &a.wait, "wait", defaultWait, time.Second, "give a replica this long to catch up, plus the time to copy its data")
	a.changeFlags(command)
	return command
}
