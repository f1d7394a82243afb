package operation

import (
	"context"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/server/node"
)

// task is an action that is known by its name. One named in capitals fails.
type task struct {
	name string
	log  *[]string
}

func (task) Effect() Effect { return Writes }

func (a task) Matches(shown Action) bool { return a.name == shown.(task).name }

func (a task) Run(context.Context, *Session) (bool, error) {
	if *a.log = append(*a.log, "run "+a.name); a.name == strings.ToUpper(a.name) {
		return true, failure.Refused.Errorf("refused")
	}
	return true, nil
}

// script gives its plans in turn, and answers every question alike.
type script struct {
	plans   []string
	decline bool
	log     []string
}

func (s *script) Next(context.Context, *Session, []Action) (*Change, error) {
	if len(s.plans) == 0 {
		return nil, nil
	}
	change := Of()
	for name := range strings.FieldsSeq(s.plans[0]) {
		change.Actions = append(change.Actions, task{name, &s.log})
	}
	s.plans = s.plans[1:]
	return change, nil
}

func (s *script) Show(*Change) error {
	s.log = append(s.log, "show")
	return nil
}

func (s *script) Approve(context.Context, *Change) (bool, error) {
	if s.log = append(s.log, "ask"); s.decline {
		return true, failure.Refused.Errorf("declined")
	}
	return true, nil
}

func (*script) Started(Action) {}

func (*script) Ended(Action, error) {}

func TestRun(t *testing.T) {
	for _, test := range []struct {
		name              string
		plans             []string // each is followed by its recheck, if it is asked about
		simulate, decline bool
		want              string
		changed           bool
		kind              failure.Kind
	}{
		{name: "a composed plan is asked about once", plans: []string{"a b", "a b", "b"}, want: "show, ask, run a, run b", changed: true, kind: -1},
		{name: "what was not shown is asked about", plans: []string{"a b", "a b", "c", "c"}, want: "show, ask, run a, show, ask, run c", changed: true, kind: -1},
		{name: "an answer is used once", plans: []string{"a", "a", "a", "a"}, want: "show, ask, run a, show, ask, run a", changed: true, kind: -1},
		{name: "a simulation ends at the plan", plans: []string{"a b"}, simulate: true, want: "show", kind: -1},
		{name: "declined", plans: []string{"a"}, decline: true, want: "show, ask", kind: failure.Refused},
		{name: "the plan changes at the prompt", plans: []string{"a b", "a c"}, want: "show, ask", kind: failure.Refused},
		{name: "the plan vanishes at the prompt", plans: []string{"a"}, want: "show, ask", kind: failure.Refused},
		{name: "no refusal after a change", plans: []string{"a B", "a B", "B"}, want: "show, ask, run a, run B", changed: true, kind: failure.Incomplete},
	} {
		s := &script{plans: test.plans, decline: test.decline}
		session := &Session{Simulate: test.simulate, Cluster: discover.New(node.NewPool(node.Options{}), nil)}
		report, err := Run(t.Context(), session, s, s)
		kind := failure.Kind(-1)
		if err != nil {
			kind = failure.KindOf(err)
		}
		if got := strings.Join(s.log, ", "); got != test.want || report.Changed != test.changed || kind != test.kind {
			t.Errorf("%s: got %q, changed %t, %v", test.name, got, report.Changed, err)
		}
	}
}
