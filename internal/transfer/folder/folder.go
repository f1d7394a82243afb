// Package folder knows the files of a backup, and finds them.
package folder

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
)

// File is an RDB file. Only its keys in Slots count.
type File struct {
	Path   string
	Slots  slot.Set
	Size   int64
	SHA256 string // in hex; "" if unknown
}

// Open lists the files of backup folders, and RDB files, which count for all slots. It checks that
// each folder is complete, but reads no RDB file.
func Open(paths []string) ([]File, error) {
	var files []File
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			found, err := openFolder(path)
			if err != nil {
				return nil, failure.Usage.Errorf("cannot use the backup in %s: %w", path, err).
					Next("give a complete backup, or name single RDB files to restore only their keys")
			}
			files = append(files, found...)
			continue
		}
		size, err := sizeOf(path)
		if err != nil {
			return nil, failure.Usage.Errorf("cannot read the backup: %w", err).Next("give a backup directory or an RDB file")
		}
		files = append(files, File{Path: path, Slots: slot.All(), Size: size})
	}
	return files, nil
}

func openFolder(dir string) ([]File, error) {
	members, err := readJSON[[]Member](dir, LayoutFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it has no %s, so it is unfinished or not a backup", LayoutFile)
	} else if err != nil {
		return nil, err
	}
	find, err := finder(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	var covered slot.Set
	for _, m := range members {
		slots, err := m.slots()
		switch {
		case err != nil:
			return nil, err
		case len(m.Migrating)+len(m.Importing) > 0:
			return nil, errors.New("it was taken while a slot was open, so that slot's keys may be in any file")
		case slots.Empty():
			continue
		case !m.Name.Valid():
			return nil, fmt.Errorf("%s has the bad node id %.60q", LayoutFile, m.Name)
		case slots.Overlaps(covered):
			return nil, fmt.Errorf("two shards claim %s", slots.Intersect(covered).Phrase())
		}
		file, err := find(m, slots)
		if err != nil {
			return nil, err
		}
		files, covered = append(files, file), covered.Union(slots)
	}
	if missing := slot.All().Minus(covered); !missing.Empty() {
		return nil, fmt.Errorf("no shard in it has %s", missing.Phrase())
	}
	return files, nil
}

// finder returns the way to a shard's file: by the manifest if there is one, or else by name.
func finder(dir string) (func(Member, slot.Set) (File, error), error) {
	manifest, err := readJSON[Manifest](dir, ManifestFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		entries, err := os.ReadDir(dir)
		return func(m Member, slots slot.Set) (File, error) { return findByName(dir, entries, m, slots) }, err
	case err != nil:
		return nil, err
	case manifest.Format != ManifestFormat:
		return nil, fmt.Errorf("%s has format %d, and this ctl reads format %d", ManifestFile, manifest.Format, ManifestFormat)
	}
	return func(m Member, slots slot.Set) (File, error) { return findInManifest(dir, manifest, m, slots) }, nil
}

func findByName(dir string, entries []fs.DirEntry, m Member, slots slot.Set) (File, error) {
	var names []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), "-"+string(m.Name)+".rdb") {
			names = append(names, e.Name())
		}
	}
	if len(names) == 0 {
		return File{}, fmt.Errorf("the file of node %s, with %s, is missing", m.Name, slots.Phrase())
	}
	if len(names) > 1 { // an earlier backup knew the node at another address
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(m.fileNames(), name) })
	}
	if len(names) != 1 {
		return File{}, fmt.Errorf("node %s has several files, and nothing says which is current", m.Name)
	}
	path := filepath.Join(dir, names[0])
	size, err := sizeOf(path)
	return File{Path: path, Slots: slots, Size: size}, err
}

func findInManifest(dir string, manifest Manifest, m Member, slots slot.Set) (File, error) {
	i := slices.IndexFunc(manifest.Shards, func(s Shard) bool { return s.Node == m.Name && s.Slots.Equal(slots) })
	if i < 0 {
		return File{}, fmt.Errorf("%s and %s disagree about node %s", ManifestFile, LayoutFile, m.Name)
	}
	shard := manifest.Shards[i]
	if !isRDBName(shard.File) {
		return File{}, fmt.Errorf("%s names %.200q, which is not an RDB file in the directory", ManifestFile, shard.File)
	}
	sum, err := hex.DecodeString(shard.SHA256)
	if err != nil || len(sum) != sha256.Size {
		return File{}, fmt.Errorf("%s has no valid SHA-256 for %q", ManifestFile, shard.File)
	}
	path := filepath.Join(dir, shard.File)
	size, err := sizeOf(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%q, with %s, is missing", shard.File, slots.Phrase())
	case err == nil && size != shard.Bytes:
		err = fmt.Errorf("%q has %d bytes, and %s says %d", shard.File, size, ManifestFile, shard.Bytes)
	}
	return File{Path: path, Slots: slots, Size: size, SHA256: hex.EncodeToString(sum)}, err
}

func isRDBName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && strings.HasSuffix(name, ".rdb")
}

// Named lists the RDB files that the backup in dir claims, as far as its JSON can be read.
func Named(dir string) []string {
	var names []string
	if members, err := readJSON[[]Member](dir, LayoutFile); err == nil {
		for _, m := range members {
			if m.Replicate == nil && m.Name.Valid() {
				names = append(names, m.fileNames()...)
			}
		}
	}
	if manifest, err := readJSON[Manifest](dir, ManifestFile); err == nil && manifest.Format == ManifestFormat {
		for _, s := range manifest.Shards {
			names = append(names, s.File)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !isRDBName(name) })
}
