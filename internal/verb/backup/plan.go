// Package backup saves an RDB file for each shard, and the cluster's layout.
package backup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
)

// File is one shard's RDB.
type File struct {
	Node  topology.NodeID `json:"node"`
	Name  string          `json:"file"`
	Bytes int64           `json:"bytes"`
}

// Plan names the files. It refuses a cluster in which some key might be in none of them.
func Plan(snap *topology.Snapshot, findings health.Findings) ([]File, error) {
	blockers := findings.Where(func(f health.Finding) bool {
		missingShard := f.Severity == health.Error && len(f.Nodes) == 1 && !snap.Node(f.Nodes[0]).Live() && !f.Slots.Empty()
		return missingShard || slices.Contains([]health.Code{health.UncoveredSlot, health.OpenSlot, health.DoubleOwner, health.RunningMigration}, f.Code)
	})
	if len(blockers) > 0 {
		return nil, failure.Refused.Errorf("a backup would be incomplete: %s", blockers[0].Message).Advise(blockers[0].Advice)
	}
	var files []File
	for _, n := range snap.Owners() {
		product := cmp.Or(n.Server.Flavor, topology.Redis)
		files = append(files, File{Node: n.ID, Name: fmt.Sprintf("%s-node-%s-%d-%s.rdb", product, n.Addr.Host, n.Addr.Port, n.ID)})
	}
	return files, nil
}
