// Package config reads, compares and changes the servers' settings across a cluster.
package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/topology"
)

// otherSpellings turns an alias into the name that ctl prefers.
var otherSpellings = strings.NewReplacer(
	"slave", "replica", "ziplist", "listpack", "primaryauth", "masterauth", "primaryuser", "masteruser",
	"aof_rewrite_cpulist", "aof-rewrite-cpulist", "_cpulist", "-cpulist", "lua-time-limit", "busy-reply-threshold",
	"commandlog-execution-slower-than", "slowlog-log-slower-than", "commandlog-slow-execution-max-len", "slowlog-max-len",
	"lua-enable-deprecated-api", "lua-enable-insecure-api",
)

// canonical is the one name of a setting that has several.
func canonical(name topology.Setting) topology.Setting {
	return topology.Setting(otherSpellings.Replace(strings.ToLower(string(name))))
}

// spellingIn finds a node's own name for a setting, the canonical one if it has that.
func spellingIn(settings topology.Settings, name topology.Setting) (topology.Setting, bool) {
	name = canonical(name)
	if _, ok := settings[name]; ok {
		return name, true
	}
	for own := range settings {
		if canonical(own) == name {
			return own, true
		}
	}
	return "", false
}

var (
	secret     = regexp.MustCompile(`(pass|password|auth|secret|token)$|^(masteruser|hash-seed)$`)
	particular = regexp.MustCompile(`(^|-)(port|bind|dir|file|cpulist)$|(filename|dirname)$|^(cluster|replica)-announce-|` +
		`^(bind-source-addr|unixsocket|unixsocketgroup|aclfile|logfile|req-res-logfile|pidfile|syslog-ident|` +
		`replicaof|replica-priority|availability-zone|rdma-completion-vector)$`)
	// immutable is what no version changes while it runs. For the rest, the first node's answer tells.
	immutable = strings.Fields(`always-show-logo cluster-databases cluster-enabled daemonize databases disable-thp
		enable-debug-command enable-module-command enable-protected-configs hash-seed rdbchecksum set-proc-title
		supervised syslog-enabled syslog-facility tcp-backlog unixsocketperm`)
)

// IsSecret reports whether a setting's value must never be printed.
func IsSecret(name topology.Setting) bool { return secret.MatchString(string(canonical(name))) }

// isParticular reports whether each node rightly has a value of its own.
func isParticular(name topology.Setting) bool { return particular.MatchString(string(canonical(name))) }

// Mask stands for a secret.
const Mask = "***"

// Shown is a value as it may be printed. That a secret is empty is no secret.
func Shown(name topology.Setting, value string) string {
	if value != "" && IsSecret(name) {
		return Mask
	}
	return value
}

// wordsPerItem has the settings that are lists in no order.
var wordsPerItem = map[topology.Setting]int{
	"save": 2, "client-output-buffer-limit": 4, "shutdown-on-sigint": 1, "shutdown-on-sigterm": 1, "tls-protocols": 1,
	"latency-tracking-info-percentiles": 1, "cluster-slot-stats-enabled": 1, "ignore-warnings": 1,
}

// normalized is the same for two values that mean the same.
func normalized(name topology.Setting, value string) string {
	var items []string
	switch size := wordsPerItem[name]; {
	case name == "notify-keyspace-events":
		items = strings.Split(value, "")
	case size > 0:
		for item := range slices.Chunk(strings.Fields(strings.ReplaceAll(strings.ToLower(value), "slave", "replica")), size) {
			items = append(items, strings.Join(item, " "))
		}
	default:
		return value
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}
