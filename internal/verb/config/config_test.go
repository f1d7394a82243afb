package config

import (
	"testing"

	"github.com/ctl/ctl/internal/model/topology"
)

func TestDrift(t *testing.T) {
	type settings = topology.Settings
	for _, c := range []struct {
		a, b settings
		want string
	}{
		{settings{"hz": "10"}, settings{"hz": "20"}, "hz=10,20,"},
		{settings{"hz": "10", "new": "x"}, settings{"hz": "10"}, ""},
		{settings{"port": "1", "dir": "a", "tls-cert-file": "a", "slaveof": "", "bio_cpulist": "1"}, settings{"port": "2", "dir": "b", "tls-cert-file": "b", "slaveof": "h 1", "bio-cpulist": "2"}, ""},
		{settings{"slave-read-only": "no", "replica-read-only": "no"}, settings{"slave-read-only": "yes"}, "replica-read-only=no,yes,"},
		{settings{"hash-max-ziplist-value": "1"}, settings{"hash-max-listpack-value": "2"}, "hash-max-listpack-value=1,2,"},
		{settings{"masterauth": "a"}, settings{"primaryauth": "b", "masterauth": "b"}, "masterauth=***,***,"},
		{settings{"tls-key-file-pass": ""}, settings{"tls-key-file-pass": "b"}, "tls-key-file-pass=,***,"},
		{settings{"save": "1 2 3 4", "notify-keyspace-events": "gE"}, settings{"save": "3 4 1 2", "notify-keyspace-events": "Eg"}, ""},
		{settings{"save": "1 2 3 4"}, settings{"save": "1 4 3 2"}, "save=1 2 3 4,1 4 3 2,"},
		{settings{"oom-score-adj-values": "0 1 2"}, settings{"oom-score-adj-values": "2 1 0"}, "oom-score-adj-values=0 1 2,2 1 0,"},
	} {
		got := ""
		for _, row := range Drift(Rows([]Reading{{&topology.Node{}, c.a}, {&topology.Node{}, c.b}})) {
			got += string(row.Name) + "="
			for _, group := range row.Groups {
				got += group.Value + ","
			}
		}
		if got != c.want {
			t.Errorf("%v against %v: got %q, want %q", c.a, c.b, got, c.want)
		}
	}
}

func TestNoValueMakesANodeEvict(t *testing.T) {
	for _, c := range []struct {
		primary       bool
		max, policy   string
		name          topology.Setting
		value         string
		full, refused bool
	}{
		{true, "0", "allkeys-lru", maxmemory, "50mb", false, true},
		{true, "0", "allkeys-lru", maxmemory, "102m", false, true},
		{true, "0", "allkeys-lru", maxmemory, "102MB", false, false},
		{true, "0", "allkeys-lru", maxmemory, "-1", false, true},
		{true, "0", "noeviction", maxmemory, "50mb", true, false},
		{true, "50mb", "noeviction", policy, "volatile-ttl", false, true},
		{true, "50mb", "volatile-ttl", policy, "ALLKEYS-LRU", false, true},
		{true, "100mb", "allkeys-lru", policy, "allkeys-lfu", false, false},
		{true, "100mb", "allkeys-lru", maxmemory, "0", false, false},
		{false, "0", "allkeys-lru", maxmemory, "50mb", false, false},
		{false, "50mb", "allkeys-lru", "slave-ignore-maxmemory", "no", false, true},
	} {
		r := Reading{&topology.Node{}, topology.Settings{maxmemory: c.max, policy: c.policy, replicaIgnores: "yes"}}
		vitals := topology.Vitals{Memory: topology.Memory{Used: 100 << 20}, Replication: topology.Replication{IsPrimary: c.primary}}
		if full, err := judgeMemory(r, vitals, c.name, c.value); full != c.full || (err != nil) != c.refused {
			t.Errorf("%+v: got %v, %v", c, full, err)
		}
	}
}
