package folder

import (
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// ManifestFile describes the files of a backup. Older backups and redis-cli's have none.
const ManifestFile = "manifest.json"

// ManifestFormat rises when an older ctl could misread a manifest.
const ManifestFormat = 1

// Manifest is the content of ManifestFile.
type Manifest struct {
	Format int       `json:"format"`
	Time   time.Time `json:"time"` // when the backup began
	Shards []Shard   `json:"shards"`
}

// Shard describes one RDB file.
type Shard struct {
	Node       topology.NodeID `json:"node"`      // the shard's primary
	ReadFrom   topology.NodeID `json:"read_from"` // the primary, or a replica
	File       string          `json:"file"`
	Slots      slot.Set        `json:"slots"`
	Server     topology.Flavor `json:"server"`
	Version    string          `json:"version"`
	RDBVersion int             `json:"rdb_version,omitempty"`
	Keys       *int64          `json:"keys"` // in Slots; nil if ctl does not know the file's format
	Bytes      int64           `json:"bytes"`
	SHA256     string          `json:"sha256"`
}
