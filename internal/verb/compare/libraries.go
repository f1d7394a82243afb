package compare

import (
	"context"
	"maps"
	"slices"
)

// library is what the primaries of a side have under one name.
type library struct {
	primaries int
	codes     map[string]bool
}

func (s *side) libraries(ctx context.Context) (map[string]library, error) {
	libraries := map[string]library{}
	for _, owner := range s.servers {
		if owner.vitals.LibraryCount == 0 || !owner.vitals.Server.AtLeast(7, 0) {
			continue
		}
		digests, err := owner.conn.LibraryDigests(ctx)
		if err != nil {
			return nil, err
		}
		for name, code := range digests {
			l := library{libraries[name].primaries + 1, map[string]bool{code: true}}
			maps.Copy(l.codes, libraries[name].codes)
			libraries[name] = l
		}
	}
	return libraries, nil
}

// compareLibraries wants each of the source's libraries on every primary of the cluster.
func compareLibraries(ctx context.Context, source, target *side) (map[Kind][]string, error) {
	ours, err := source.libraries(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := target.libraries(ctx)
	if err != nil {
		return nil, err
	}
	names := map[Kind][]string{}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if theirs[name].primaries < len(target.servers) {
			names[Missing] = append(names[Missing], name)
		} else if !maps.Equal(ours[name].codes, theirs[name].codes) {
			names[OtherValue] = append(names[OtherValue], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if ours[name].primaries == 0 {
			names[Extra] = append(names[Extra], name)
		}
	}
	return names, nil
}
