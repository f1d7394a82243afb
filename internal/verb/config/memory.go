package config

import (
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// The settings that decide whether a node evicts keys.
const (
	maxmemory      topology.Setting = "maxmemory"
	policy         topology.Setting = "maxmemory-policy"
	replicaIgnores topology.Setting = "replica-ignore-maxmemory"
)

// headroom allows for the buffers that come and go between a reading and the change.
const headroom = 1 << 20

func governsEviction(name topology.Setting) bool {
	name = canonical(name)
	return name == maxmemory || name == policy || name == replicaIgnores
}

var units = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}

// parseBytes reads a size as the servers do, for whom 1g is less than 1gb.
func parseBytes(value string) (int64, bool) {
	unit := strings.TrimLeft(value, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(value, unit), 10, 64)
	size, known := units[strings.ToLower(unit)]
	if err != nil || !known || n > math.MaxInt64/size {
		return 0, false
	}
	return n * size, true
}

// limit is how a node treats its memory.
type limit struct {
	max            int64 // 0 if none applies
	evicts, anyKey bool
}

func limitOf(settings topology.Settings, isPrimary bool) (l limit) {
	if isPrimary || strings.EqualFold(settings[replicaIgnores], "no") {
		l.max, _ = parseBytes(settings[maxmemory])
	}
	rule := strings.ToLower(settings[policy])
	l.evicts, l.anyKey = l.max > 0 && rule != "noeviction", !strings.HasPrefix(rule, "volatile-")
	return l
}

func limitWith(settings topology.Settings, name topology.Setting, value string, isPrimary bool) limit {
	changed := maps.Clone(settings)
	changed[canonical(name)] = value
	return limitOf(changed, isPrimary)
}

// judgeMemory refuses a value under which a node would evict keys that it keeps now. full is true
// if the node would turn writes away instead.
func judgeMemory(r Reading, vitals topology.Vitals, name topology.Setting, value string) (full bool, err error) {
	name = canonical(name)
	if _, ok := parseBytes(value); name == maxmemory && !ok {
		return false, failure.Refused.Errorf("%.40q is not a size", value).Next("give bytes, or a size such as 8gb")
	}
	before := limitOf(r.Settings, vitals.Replication.IsPrimary)
	after := limitWith(r.Settings, name, value, vitals.Replication.IsPrimary)
	switch {
	case after.max == 0 || vitals.Memory.Used+headroom <= after.max:
		return false, nil
	case !after.evicts:
		return true, nil
	case vitals.Memory.IsCache:
		return false, nil
	case before.evicts && after.max >= before.max && (before.anyKey || !after.anyKey): // a full cache, made no tighter
		return false, nil
	}
	return false, failure.Refused.Errorf("%s would evict keys at once: it uses %s, and its maxmemory would be %s",
		r.Node, text.Bytes(vitals.Memory.Used), text.Bytes(after.max)).
		Next("give it a maxmemory above %s, or first delete keys or move slots away; "+
			"if the cluster is a cache and may evict keys, add --cache", text.Bytes(vitals.Memory.Used+headroom))
}

// addEviction counts what a primary will drop once it has the value.
func addEviction(total *guard.Eviction, r Reading, vitals topology.Vitals, name topology.Setting, value string) {
	after := limitWith(r.Settings, name, value, vitals.Replication.IsPrimary)
	if after.evicts && vitals.Replication.IsPrimary {
		total.Drop(vitals, vitals.Memory.Used-after.max)
	}
}
