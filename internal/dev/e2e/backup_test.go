package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

type backedUpShard struct {
	Node, File, Slots, Version string
	ReadFrom                   string `json:"read_from"`
	Keys                       int64
}

// verifiedBackup checks the files against the manifest without ctl's help, and returns the shards by primary.
func verifiedBackup(t *testing.T, dir string) map[string]backedUpShard {
	t.Helper()
	files := filesIn(t, dir)
	var manifest struct {
		Time   time.Time
		Shards []struct {
			backedUpShard
			SHA256 string
		}
	}
	must(t, json.Unmarshal([]byte(files["manifest.json"]), &manifest))
	equal(t, "the manifest has a time", manifest.Time.IsZero(), false)
	shards := map[string]backedUpShard{}
	for _, s := range manifest.Shards {
		equal(t, "SHA-256 of "+s.File, s.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(files[s.File]))))
		equal(t, "nodes.json has "+s.Node, strings.Contains(files["nodes.json"], s.Node), true)
		shards[s.Node] = s.backedUpShard
	}
	return shards
}

// serveBackupFile has a standalone server load one file.
func serveBackupFile(t *testing.T, dir string, shard backedUpShard, lines ...string) *testbed.Server {
	t.Helper()
	s := testbed.New(t, testbed.Config{Standalone: true, Lines: lines})
	must(t, os.WriteFile(filepath.Join(s.Dir, "dump.rdb"), []byte(filesIn(t, dir)[shard.File]), 0o600))
	s.Start()
	equal(t, "keys in "+shard.File, s.Do("DBSIZE"), fmt.Sprint(shard.Keys))
	return s
}

func TestBackupFromReplicas(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	x.Fill(slot.Span(0, 9), 3)
	replica, dir := x.ReplicaOf(x.a), filepath.Join(t.TempDir(), "backup")
	args := []string{"backup", x.Addr(), dir, "--from-replicas"}
	readOnly(t).run(t, append(args, "--simulate")...).exits(0, "from its replica "+replica.Addr())

	replica.Do("CLIENT", "PAUSE", 60_000, "WRITE") // it holds the primary's stream too
	late := testbed.Tag(0) + "late"
	x.a.Do("SET", late, "written")
	ctl(t, append(args, "--wait", "1s")...).exits(4, replica.Addr(), "lags", "--wait")

	// The plan takes fewer looks at the replica than this, so the backup is waiting by then.
	const looks = 6
	var read []string
	once(looks, func(r request) bool { return r.addr == replica.Addr() && r.is("CLUSTER NODES") }, func() {
		replica.Do("CLIENT", "UNPAUSE")
	}).alsoWatching(func(r request) {
		if r.is("SYNC") {
			read = append(read, r.addr)
		}
	}).run(t, args...).exits(0)
	shards := verifiedBackup(t, dir)
	equal(t, "snapshots", len(read), 3)
	for _, primary := range x.Primaries() {
		equal(t, "read the replica", slices.Contains(read, x.ReplicaOf(primary).Addr()), true)
		equal(t, "read_from", shards[primary.ID()].ReadFrom, x.ReplicaOf(primary).ID())
	}
	equal(t, "keys", shards[x.a.ID()].Keys, 31)
	equal(t, "the last write", serveBackupFile(t, dir, shards[x.a.ID()]).Do("GET", late), "written")

	good := filesIn(t, dir)
	dropOut(t, replica)
	ctl(t, args...).exits(4, x.a.Addr(), "has no replica in sync", "leave out --from-replicas")
	equal(t, "the good backup is as it was", maps.Equal(filesIn(t, dir), good), true)
}

func TestBackupReplacesAnEarlierOne(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	x.Fill(slot.Span(0, 9), 3)
	dir, successor := t.TempDir(), x.ReplicaOf(x.a)
	const foreign = "redis-node-10.0.0.1-6379-mine.rdb"
	must(t, os.WriteFile(filepath.Join(dir, foreign), []byte("mine"), 0o600))
	ctl(t, "backup", x.Addr(), dir).exits(0, "manifest.json")
	former := verifiedBackup(t, dir)[x.a.ID()].File
	earlier := filesIn(t, dir)
	x.FailOver(successor)

	// This shard's snapshot cannot end before the kill.
	successor.Do("CONFIG", "SET", "rdb-key-save-delay", 150_000)
	p := newProcess(t, "backup", x.Addr(), dir).start()
	testbed.Until(t, "the snapshot has begun", func() bool { return successor.Info("rdb_bgsave_in_progress") == "1" })
	p.signal(syscall.SIGKILL)
	p.wait().exits(-1)
	successor.Do("CONFIG", "SET", "rdb-key-save-delay", 0)
	leftovers, err := filepath.Glob(filepath.Join(dir, ".incomplete-*"))
	must(t, err)
	equal(t, "unfinished folders", len(leftovers), 1)
	must(t, os.RemoveAll(leftovers[0]))
	equal(t, "the earlier backup is as it was", maps.Equal(filesIn(t, dir), earlier), true)

	ctl(t, "backup", x.Addr(), dir).exits(0)
	files := filesIn(t, dir)
	equal(t, "the former primary's file", files[former], "")
	equal(t, "a file that no backup named", files[foreign], "mine")
	equal(t, "files", len(files), 6)
	equal(t, "keys", verifiedBackup(t, dir)[successor.ID()].Keys, 30)
}

func TestBackupKeepsFieldExpiryAndModules(t *testing.T) {
	t.Parallel()
	module := loadBeads(t)
	x := newTrio(t, testbed.Shape{Config: testbed.Config{Lines: []string{module}}})
	hash, bead, build := testbed.Tag(0)+"hash", testbed.Tag(0)+"bead", x.a.Build
	x.a.Do("BEADS.SET", bead)
	x.a.Do("HSET", hash, "field", "value")
	read := []any{"HGET", hash, "field"}
	if build.AtLeast(9, 0) || !build.IsValkey && build.AtLeast(7, 4) {
		x.a.Do("HEXPIRE", hash, 3600, "FIELDS", 1, "field")
		read = []any{"HPEXPIRETIME", hash, "FIELDS", 1, "field"}
	}
	dir := t.TempDir()
	ctl(t, "backup", x.Addr(), dir, "--json").exits(0, `"sha256"`, `"bytes"`)
	shard := verifiedBackup(t, dir)[x.a.ID()]
	equal(t, "slots", shard.Slots, slotsOfA.String())
	equal(t, "version "+shard.Version, strings.HasPrefix(shard.Version, fmt.Sprintf("%d.%d.", build.Major, build.Minor)), true)
	loaded := serveBackupFile(t, dir, shard, module)
	equal(t, "the field", loaded.Do(read...), x.a.Do(read...))
	equal(t, "the module's key", loaded.Do("TYPE", bead), "bead-type")

	ctl(t, "backup", x.Addr(), dir, "--from-replicas").exits(4, x.a.Addr(), x.b.Addr(), "has no replica")
	for name, next := range map[string]string{"-": "tar", "s3://bucket/x": "upload"} {
		p := newProcess(t, "backup", x.Addr(), name)
		p.start().wait().exits(2, "give a local directory", next)
		equal(t, "files made for "+name, len(filesIn(t, p.Dir)), 0)
	}
}
