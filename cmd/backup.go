package cmd

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/server/discover"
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
		RunE:    func(command *cobra.Command, args []string) error { return a.backup(command.Context(), args) },
	}
	a.changeFlags(command)
	return command
}

func (a *app) backup(ctx context.Context, args []string) error {
	addr, rest, err := a.address(args, 1)
	if err != nil {
		return err
	}
	cluster, err := a.connect(ctx, addr, toRead)
	if err != nil {
		return err
	}
	snap, findings, err := cluster.Diagnose(ctx, discover.Full)
	if err != nil {
		return err
	}
	files, err := backup.Plan(snap, findings)
	if err != nil {
		return err
	}
	if !a.simulate {
		var expected int64
		for _, n := range snap.Owners() {
			expected += n.Memory.Data
		}
		a.ui.Waiting(errors.New("the primaries are taking their snapshots"))
		if err := backup.Run(ctx, cluster, snap, files, rest[0], func(done int64) { a.ui.BytesDone(done, expected) }); err != nil {
			return err
		}
		a.ui.Idle()
	}
	a.ui.Record(struct {
		Files []backup.File `json:"files"`
	}{files})
	for _, f := range append(files, backup.File{Name: backup.LayoutFile}) {
		a.ui.Line("%s", filepath.Join(rest[0], f.Name))
	}
	if a.simulate {
		_, err := a.proceed(ctx, cluster, nil)
		return err
	}
	a.ui.Done("saved and verified %s.", text.Count(len(files), "shard"))
	a.redisCLILine("[OK] Backup created into: %s", rest[0])
	return nil
}
