// Package engine names the ways to move slots, and decides which of them a move gets.
package engine

// Kind is a way to move slots.
type Kind string

// The engines.
const (
	Auto    Kind = "auto"
	Classic Kind = "classic" // IMPORTING, MIGRATING, MIGRATE, NODE
	Atomic  Kind = "atomic"  // the servers' own slot migration
)
