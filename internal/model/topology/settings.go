package topology

import (
	"strconv"
	"time"
)

// Setting is the name of a server configuration value.
type Setting string

// The settings that ctl reads.
const (
	NodeTimeout      Setting = "cluster-node-timeout"
	FullCoverage     Setting = "cluster-require-full-coverage"
	ReplicaMigration Setting = "cluster-allow-replica-migration"
	AnnounceIP       Setting = "cluster-announce-ip"
	AnnouncePort     Setting = "cluster-announce-port"
	AnnounceTLSPort  Setting = "cluster-announce-tls-port"
	ClientIPv4       Setting = "cluster-announce-client-ipv4"
	ClientIPv6       Setting = "cluster-announce-client-ipv6"
	ClientPort       Setting = "cluster-announce-client-port"
	ClientTLSPort    Setting = "cluster-announce-client-tls-port"
	IdleTimeout      Setting = "timeout"
	EvictionPolicy   Setting = "maxmemory-policy"
	MaxBulkLen       Setting = "proto-max-bulk-len"
	QueryBufferLimit Setting = "client-query-buffer-limit"
	Databases        Setting = "cluster-databases"
	TLSCluster       Setting = "tls-cluster"
	TLSPort          Setting = "tls-port"
	PlainPort        Setting = "port"
	MinReplicas      Setting = "min-replicas-to-write"
	SavePoints       Setting = "save"
	StopOnSaveError  Setting = "stop-writes-on-bgsave-error"
	IgnoreMaxmemory  Setting = "replica-ignore-maxmemory"
	PrimaryUser      Setting = "masteruser"
	PrimaryAuth      Setting = "masterauth" // its Fingerprint: the secret is never kept
	AppendOnly       Setting = "appendonly"
	EndpointType     Setting = "cluster-preferred-endpoint-type"
)

// Settings holds the values that a node has and let us read.
type Settings map[Setting]string

// Int is a numeric setting, or fallback where it is unknown.
func (s Settings) Int(name Setting, fallback int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return fallback
}

// NodeTimeout is how long the node lets a peer stay silent before suspecting it.
func (s Settings) NodeTimeout() time.Duration {
	return time.Duration(s.Int(NodeTimeout, 15_000)) * time.Millisecond
}
