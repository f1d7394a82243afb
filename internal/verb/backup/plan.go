// Package backup saves an RDB file for each shard, a manifest, and the cluster's layout.
package backup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/transfer/folder" //nolint:depguard // only for the names and types of a backup's files
)

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// CheckDir refuses a name that would become a local folder, though it surely means something else.
func CheckDir(dir string) error {
	switch {
	case dir == "-":
		return failure.Usage.Errorf("a backup is several files, so it cannot go to standard output").
			Next("give a local directory, and then pack it with tar")
	case urlScheme.MatchString(dir):
		return failure.Usage.Errorf("a backup goes to a local directory, not to a URL").
			Next("give a local directory, and then upload it")
	}
	return nil
}

// Plan names each shard's file, and the node to read. It refuses a cluster in which some key might
// be in none of the files.
func Plan(snap *topology.Snapshot, findings health.Findings, fromReplicas bool) ([]folder.Shard, error) {
	blockers := findings.Where(func(f health.Finding) bool {
		missingShard := f.Severity == health.Error && len(f.Nodes) == 1 && !snap.Node(f.Nodes[0]).Live() && !f.Slots.Empty()
		return missingShard || slices.Contains([]health.Code{health.UncoveredSlot, health.OpenSlot, health.DoubleOwner, health.RunningMigration}, f.Code)
	})
	if len(blockers) > 0 {
		return nil, failure.Refused.Errorf("a backup would be incomplete: %s", blockers[0].Message).Advise(blockers[0].Advice)
	}
	var shards []folder.Shard
	var lacking []string
	for _, primary := range snap.Owners() {
		source := primary
		if fromReplicas {
			var err error
			if source, err = bestReplica(snap, primary); err != nil {
				lacking = append(lacking, err.Error())
				continue
			}
		}
		shards = append(shards, folder.Shard{
			Node: primary.ID, ReadFrom: source.ID, Slots: primary.Slots,
			File:   folder.FileName(cmp.Or(primary.Server.Flavor, topology.Redis), primary.Addr, primary.ID),
			Server: source.Server.Flavor, Version: source.Server.Version,
		})
	}
	if len(lacking) > 0 {
		return nil, failure.Refused.Errorf("cannot back up from replicas: %s", strings.Join(lacking, "; ")).
			Next("add a replica there or get one in sync, or leave out --from-replicas to read the primaries")
	}
	return shards, nil
}

func bestReplica(snap *topology.Snapshot, primary *topology.Node) (*topology.Node, error) {
	var fit []*topology.Node
	var faults []string
	for _, r := range snap.ReplicasOf(primary.ID) {
		if why := whyUnfit(primary, r); why != "" {
			faults = append(faults, fmt.Sprintf("%s %s", r, why))
		} else {
			fit = append(fit, r)
		}
	}
	switch {
	case len(fit) > 0:
		return slices.MaxFunc(fit, func(a, b *topology.Node) int { return cmp.Compare(a.Replication.Offset, b.Replication.Offset) }), nil
	case len(faults) > 0:
		return nil, fmt.Errorf("%s has no replica in sync (%s)", primary, strings.Join(faults, ", "))
	}
	return nil, fmt.Errorf("%s has no replica", primary)
}

// whyUnfit looks beyond the link, since a replica's offset also advances over commands that it rejects.
func whyUnfit(primary, replica *topology.Node) string {
	switch {
	case !replica.Live():
		return "does not answer"
	case !replica.InSync():
		return "has no link to it"
	case !topology.CanRead(primary, replica):
		return "runs a server that cannot read all of its data"
	case replica.Replication.Offset == primary.Replication.Offset && replica.Keys.Total() < primary.Keys.Total():
		return "is at the same replication offset, but has fewer keys"
	case replica.MissingModuleOf(primary) != "":
		return "lacks one of its modules"
	}
	return ""
}
