// Package health turns a snapshot into findings. It does no I/O.
package health

import (
	"cmp"
	"slices"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Severity is how bad a finding, or the worst of several, is.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Code names a kind of finding. Scripts depend on the values.
type Code string

// The codes.
const (
	NodeDown        Code = "node-down"
	NodeFrozen      Code = "node-frozen"
	NodeLoading     Code = "node-loading"
	NodeAuth        Code = "node-auth"
	WrongNode       Code = "wrong-node"
	NodeUnreachable Code = "node-unreachable"
	ForgottenNode   Code = "forgotten-node"
	PeerUnseen      Code = "peer-unseen"
	ClusterDown     Code = "cluster-down"
	UncoveredSlot   Code = "uncovered-slot"
	OpenSlot        Code = "open-slot"
	DoubleOwner     Code = "double-owner"
	ViewsDisagree   Code = "views-disagree"
	StrandedKeys    Code = "stranded-keys"
	ReplicaLinkDown Code = "replica-link-down"
	StuckMigration  Code = "stuck-migration"

	RunInProgress    Code = "run-in-progress"
	RunningMigration Code = "running-migration"
	NoReplica        Code = "no-replica"
	GhostNode        Code = "ghost-node"
	Handshake        Code = "handshake"
	EqualEpochs      Code = "equal-epochs"
	ReplicaOpenSlot  Code = "replica-open-slot"
	MemoryHigh       Code = "memory-high"
	VersionMismatch  Code = "version-mismatch"
	FunctionMismatch Code = "function-mismatch"
	SettingMismatch  Code = "setting-mismatch"
	SingleHost       Code = "single-host"
	HostRisk         Code = "host-risk"
	ZoneRisk         Code = "zone-risk"
)

// The codes for a cluster that is up, but fails its clients or would after a failover.
const (
	WritesRefused       Code = "writes-refused"
	WrongAddress        Code = "wrong-address"
	SharedAddress       Code = "shared-address"
	NoFailover          Code = "no-failover"
	ChainedReplica      Code = "chained-replica"
	ReplicaIncompatible Code = "replica-incompatible"

	NoQuorum            Code = "no-quorum"
	ReplicaCannotSave   Code = "replica-cannot-save"
	ModuleMismatch      Code = "module-mismatch"
	UserMismatch        Code = "user-mismatch"
	MasterauthMismatch  Code = "masterauth-mismatch"
	PersistenceMismatch Code = "persistence-mismatch"
)

// The codes of each severity, in the order that findings are shown: causes before effects.
var (
	Errors = []Code{
		NodeDown, NodeFrozen, NodeLoading, NodeAuth, WrongNode, NodeUnreachable, ForgottenNode,
		PeerUnseen, UncoveredSlot, ClusterDown,
		DoubleOwner, OpenSlot, ViewsDisagree, StrandedKeys, ReplicaLinkDown, StuckMigration,
		SharedAddress, WrongAddress, WritesRefused, ReplicaIncompatible, ChainedReplica, NoFailover,
	}
	Warnings = []Code{
		RunInProgress, RunningMigration, NoReplica, GhostNode, Handshake, EqualEpochs, ReplicaOpenSlot, MemoryHigh,
		NoQuorum, ReplicaCannotSave, ModuleMismatch, UserMismatch, MasterauthMismatch, PersistenceMismatch,
		VersionMismatch, FunctionMismatch, SettingMismatch, SingleHost, HostRisk, ZoneRisk,
	}
)

// Severity is how bad a finding with this code is.
func (c Code) Severity() Severity {
	if slices.Contains(Errors, c) {
		return Error
	}
	return Warning
}

// MayPass reports whether gossip that is a moment behind, or a move that is under way, can cause
// the finding in a healthy cluster. Such a finding counts only if it lasts.
func (c Code) MayPass() bool {
	return slices.Contains([]Code{
		PeerUnseen, UncoveredSlot, DoubleOwner, ViewsDisagree, StrandedKeys, ReplicaLinkDown, Handshake, EqualEpochs, ReplicaOpenSlot,
		ChainedReplica,
	}, c)
}

// Finding is one thing that is wrong, and what to do about it.
type Finding struct {
	Code     Code              `json:"code"`
	Severity Severity          `json:"severity"`
	Nodes    []topology.NodeID `json:"nodes"`
	Slots    slot.Set          `json:"slots"`
	Message  string            `json:"message"`
	Advice   advice.Advice     `json:"-"`
}

// New makes a finding with its code's severity.
func New(code Code, nodes []topology.NodeID, slots slot.Set, message string, next advice.Advice) Finding {
	return Finding{code, code.Severity(), append([]topology.NodeID{}, nodes...), slots, message, next}
}

// IsError reports whether the finding fails a check.
func (f Finding) IsError() bool { return f.Severity == Error }

// Repeats reports whether f is the same trouble as a finding from an earlier look.
func (f Finding) Repeats(earlier Finding) bool {
	sameFirstNode := slices.Equal(f.Nodes[:min(len(f.Nodes), 1)], earlier.Nodes[:min(len(earlier.Nodes), 1)])
	return f.Code == earlier.Code && (f.Slots.Overlaps(earlier.Slots) || (f.Slots.Empty() && sameFirstNode))
}

// Findings is what one look at a cluster found.
type Findings []Finding

// Status is the worst severity.
func (fs Findings) Status() Severity {
	switch {
	case fs.Count(Error) > 0:
		return Error
	case len(fs) > 0:
		return Warning
	}
	return OK
}

// Count counts the findings of one severity.
func (fs Findings) Count(severity Severity) int {
	return len(fs.Where(func(f Finding) bool { return f.Severity == severity }))
}

// Where lists the findings for which keep is true.
func (fs Findings) Where(keep func(Finding) bool) Findings {
	return slices.DeleteFunc(append(Findings{}, fs...), func(f Finding) bool { return !keep(f) })
}

// With lists the findings that have one of the codes.
func (fs Findings) With(codes ...Code) Findings {
	return fs.Where(func(f Finding) bool { return slices.Contains(codes, f.Code) })
}

// WithSetupAsWarnings lowers the errors that are about how nodes are set up, not about slots, keys or lost nodes.
func (fs Findings) WithSetupAsWarnings() Findings {
	lowered := slices.Clone(fs)
	for i, f := range lowered {
		if slices.Contains([]Code{SharedAddress, WrongAddress, WritesRefused, ReplicaIncompatible, ChainedReplica, NoFailover}, f.Code) {
			lowered[i].Severity = Warning
		}
	}
	return lowered
}

// Sorted orders the findings for reading.
func (fs Findings) Sorted() Findings {
	order := slices.Concat(Errors, Warnings)
	sorted := append(Findings{}, fs...)
	slices.SortStableFunc(sorted, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Code), slices.Index(order, b.Code))
	})
	return sorted
}
