package rescue

import (
	"errors"
	"syscall"
	"testing"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/disk"
)

func TestSaveFailsIfTheFolderCannotBeSynced(t *testing.T) {
	var synced string
	syncDir = func(dir string) error {
		synced = dir
		return syscall.EIO
	}
	t.Cleanup(func() { syncDir = disk.SyncDir })
	w := &Writer{Dir: t.TempDir(), Notice: func(event.Notice) {}}
	if err := w.Save(&topology.Node{}, 0, []Key{{Name: "k"}}); !errors.Is(err, syscall.EIO) || synced != w.Dir {
		t.Fatalf("got %v after syncing %q", err, synced)
	}
}
