package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// State is where a change has left a node.
type State string

// The states.
const (
	Untouched  State = "untouched"
	Saved      State = "saved"
	NoFile     State = "no-config-file" // set until it restarts
	NotSaved   State = "not-saved"      // set, and the rewrite failed
	PutBack    State = "put-back"
	NotPutBack State = "not-put-back" // it has the new value, or may have

	sent State = "sent" // only during a run
)

// Outcome is one node's part in an update.
type Outcome struct {
	Node  *topology.Node
	State State
	Error string

	name   topology.Setting // as this node spells it
	before topology.Settings
	now    *string // as last read back
}

// Old is the value before, masked if it is a secret.
func (o *Outcome) Old() string { return Shown(o.name, o.before[o.name]) }

// New is the value that was last read back, masked if it is a secret, or nil if it is not known.
func (o *Outcome) New() *string {
	if o.now == nil {
		return nil
	}
	return new(Shown(o.name, *o.now))
}

func (o *Outcome) isAsBefore() bool { return o.now != nil && *o.now == o.before[o.name] }

// Update gives every node one value, or leaves each with the one that it had.
type Update struct {
	Name     topology.Setting
	Nodes    []*topology.Node
	Outcomes []*Outcome
	Changed  bool

	value string
}

// Value is the new value, masked if it is a secret.
func (u *Update) Value() string { return Shown(u.Name, u.value) }

// Before groups the old values.
func (u *Update) Before() Row {
	var readings []Reading
	for _, o := range u.Outcomes {
		readings = append(readings, Reading{o.Node, o.before})
	}
	return rowOf(canonical(u.Name), readings)
}

// After groups the values that were read back.
func (u *Update) After() Row {
	var readings []Reading
	for _, o := range u.Outcomes {
		if o.now != nil {
			readings = append(readings, Reading{o.Node, topology.Settings{o.name: *o.now}})
		}
	}
	return rowOf(canonical(u.Name), readings)
}

// In is the nodes that are in a state.
func (u *Update) In(state State) (nodes []*topology.Node) {
	for _, o := range u.Outcomes {
		if o.State == state {
			nodes = append(nodes, o.Node)
		}
	}
	return nodes
}

// Effect is Writes even for the same value, as nothing tells whether an earlier run saved it.
func (*Update) Effect() operation.Effect { return operation.Writes }

// Matches compares the nodes and their old values.
func (u *Update) Matches(shown operation.Action) bool {
	other, ok := shown.(*Update)
	return ok && slices.EqualFunc(u.Outcomes, other.Outcomes, func(a, b *Outcome) bool {
		return a.Node.ID == b.Node.ID && a.before[a.name] == b.before[b.name]
	})
}

// Run sets the value, and saves it once every node has it.
func (u *Update) Run(ctx context.Context, s *operation.Session) (changed bool, err error) {
	ctx = context.WithoutCancel(ctx) // a signal must not leave the nodes at odds; each request has a deadline
	each := func(outcomes []*Outcome, step func(context.Context, *operation.Session, *Outcome) error) (ok bool) {
		return errors.Join(wait.All(outcomes, func(o *Outcome) error {
			err := step(ctx, s, o)
			if err != nil {
				o.Error = strings.TrimPrefix(o.Error+"; ", "; ") + u.cause(o, err)
			}
			return err
		})...) == nil
	}
	// One node goes first, so that a bad value changes nothing.
	if !each(u.Outcomes[:1], u.set) || !each(u.Outcomes[1:], u.set) {
		u.Changed = !each(u.Outcomes, u.putBack)
		return u.Changed, u.setFailure()
	}
	u.Changed = slices.ContainsFunc(u.Outcomes, func(o *Outcome) bool { return !o.isAsBefore() })
	if !each(u.Outcomes, save) {
		return u.Changed, failure.Incomplete.Errorf("%s is set on every node, but would be lost at a restart of %s", u.Name, u.problems()).
			Next("let those servers write their configuration files and folders, and allow this user CONFIG REWRITE; then run the same command again")
	}
	return u.Changed, nil
}

func (u *Update) set(ctx context.Context, s *operation.Session, o *Outcome) error {
	conn := s.Cluster.To(o.Node)
	err := conn.SetSetting(ctx, o.name, u.value)
	if !node.IsReply(err) { // with no reply, it may have run
		o.State = sent
	}
	if err != nil {
		return err
	}
	return o.readBack(ctx, conn)
}

func (o *Outcome) readBack(ctx context.Context, conn *node.Conn) error {
	matches, err := conn.Settings(ctx, string(o.name))
	if err != nil {
		return err
	}
	value, ok := matches[0][o.name]
	if !ok {
		return errors.New("it no longer has the setting")
	}
	o.now = &value
	return nil
}

func save(ctx context.Context, s *operation.Session, o *Outcome) error {
	switch saved, err := s.Cluster.To(o.Node).SaveSettings(ctx); {
	case err != nil:
		o.State = NotSaved
		return err
	case saved:
		o.State = Saved
	default:
		o.State = NoFile
	}
	return nil
}

func (u *Update) putBack(ctx context.Context, s *operation.Session, o *Outcome) error {
	if o.State != sent {
		return nil
	}
	if !o.isAsBefore() {
		o.State = NotPutBack
		if err := u.restore(ctx, s, o); err != nil {
			return fmt.Errorf("putting the old value back: %w", err)
		}
	}
	o.State = PutBack
	return nil
}

func (u *Update) restore(ctx context.Context, s *operation.Session, o *Outcome) error {
	conn, old := s.Cluster.To(o.Node), o.before[o.name]
	current := maps.Clone(o.before)
	current[canonical(o.name)] = u.value
	// Clients may have used the room that the new value gave.
	if _, err := memoryRisks(ctx, s, []Reading{{o.Node, current}}, o.name, old); err != nil {
		return err
	}
	o.now = nil
	if err := conn.SetSetting(ctx, o.name, old); err != nil {
		return err
	}
	if err := o.readBack(ctx, conn); err != nil || o.isAsBefore() {
		return err
	}
	return errors.New("CONFIG GET then returns a different value")
}

func (u *Update) setFailure() error {
	const next = "correct the value, or resolve the errors that those nodes report; then run the command again"
	switch stuck := u.In(NotPutBack); {
	case len(stuck) > 0:
		return failure.Incomplete.Errorf("setting %s failed on %s. The old value could not be put back on %s, which may have the new one until a restart",
			u.Name, u.problems(), text.List(stuck)).Next(next)
	case len(u.In(PutBack)) > 0:
		return failure.Incomplete.Errorf("setting %s failed on %s. Every node has its old value again", u.Name, u.problems()).Next(next)
	}
	return failure.Refused.Errorf("%s was refused by %s, so nothing was changed", u.Name, u.problems()).
		Next("correct the value; a setting that cannot change while a server runs goes in the configuration files")
}

func (u *Update) problems() string {
	var problems []string
	for _, o := range u.Outcomes {
		if o.Error != "" {
			problems = append(problems, fmt.Sprintf("%s (%s)", o.Node, o.Error))
		}
	}
	return text.List(problems)
}

// cause hides the secrets that a server repeats when it refuses them.
func (u *Update) cause(o *Outcome, err error) string {
	if !IsSecret(u.Name) {
		return node.Cause(err)
	}
	return text.Secrets{}.With(text.Secret{Lead: "'", Password: u.value}, text.Secret{Lead: "'", Password: o.before[o.name]}).Hide(node.Cause(err))
}
