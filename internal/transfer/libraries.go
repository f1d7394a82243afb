package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctl/ctl/internal/model/topology"
)

// libraries is the function libraries of one file or server.
type libraries struct {
	digests map[string]string // by name
	payload string
}

// chooseLibraries takes all of them or none, since a dump cannot be split.
func (j *Job) chooseLibraries(all []libraries) {
	var chosen []libraries
	wanted := map[string]string{}
	for _, l := range all {
		if conflict(wanted, l.digests) {
			j.Left = append(j.Left, "the function libraries, because the source has different ones under one name")
			return
		}
		if !contains(wanted, l.digests) {
			chosen = append(chosen, l)
			maps.Copy(wanted, l.digests)
		}
	}
	for _, n := range j.Snapshot.LivePrimaries() {
		switch {
		case len(wanted) == 0:
		case n.Libraries == nil:
			j.Left = append(j.Left, "the function libraries, because this user may not list those of the cluster (FUNCTION LIST)")
			return
		case conflict(n.Libraries, wanted) && !j.Options.Replace:
			j.Left = append(j.Left, "the function libraries, because the cluster has different ones of those names")
			return
		}
	}
	j.libraries = chosen
}

func conflict(a, b map[string]string) bool {
	for name, digest := range b {
		if other, found := a[name]; found && other != digest {
			return true
		}
	}
	return false
}

func contains(all, some map[string]string) bool {
	for name, digest := range some {
		if all[name] != digest {
			return false
		}
	}
	return true
}

// loadLibraries gives each primary those that it lacks.
func (j *Job) loadLibraries(ctx context.Context, snap *topology.Snapshot, r *Result) error {
	for _, n := range snap.LivePrimaries() {
		for _, l := range j.libraries {
			if contains(n.Libraries, l.digests) {
				continue
			}
			r.Changed = true
			if err := j.cluster.To(n).RestoreLibraries(ctx, l.payload); err != nil {
				return fmt.Errorf("loading function libraries: %w", err)
			}
		}
	}
	return nil
}

func (j *Job) requireLibraries(snap *topology.Snapshot) error {
	for _, n := range snap.Owners() {
		if slices.ContainsFunc(j.libraries, func(l libraries) bool { return !contains(n.Libraries, l.digests) }) {
			return fmt.Errorf("%s lacks function libraries that it was sent", n)
		}
	}
	return nil
}
