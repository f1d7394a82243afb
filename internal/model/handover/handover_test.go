package handover

import (
	"slices"
	"testing"
)

var allWell = Observation{Outcome: Succeeded, MarksStand: true, TargetFeedsReplicas: true, Keys: NoKeys}

// run answers every step with allWell, except those that start with a request in answers.
func run(state State, answers map[Request]Observation) (sent []Request, end End) {
	for requests := state.Requests(); len(requests) > 0; {
		sent = append(sent, requests...)
		answer, special := answers[requests[0]]
		if !special {
			answer = allWell
		}
		state, requests = state.Next(answer)
	}
	return sent, state.End()
}

func TestOrderOfRequests(t *testing.T) {
	type answers = map[Request]Observation
	var (
		redis, _   = Start(Redis)
		valkey8, _ = Start(Valkey)
		valkey9, _ = Start(ValkeyThatTrims)
		drain, _   = StartDrain()

		pass   = []Request{CopyKeys, ReadEnds, AwaitReplicas, ProbeSource, ListKeys}
		opened = slices.Concat([]Request{MarkTarget, MarkSource}, pass)
		move   = func(claim ...Request) []Request {
			return slices.Concat(opened, claim, []Request{ConfirmArrival, AwaitSourceHearing, TellSource})
		}
		checked = append(move(ClaimBehindWrite), CheckSource)
	)
	for name, c := range map[string]struct {
		start   State
		answers answers
		want    []Request
		end     End
	}{
		"Redis":                     {redis, nil, move(ClaimBehindWrite), Done},
		"Valkey 8":                  {valkey8, nil, move(Claim), Done},
		"Valkey 9":                  {valkey9, nil, move(OutrankTarget, ProbeSource, ClaimInTransaction), Done},
		"Valkey 9 without replicas": {valkey9, answers{ReadEnds: {Outcome: Succeeded, MarksStand: true}}, move(Claim), Done},
		"only draining":             {drain, nil, pass, Done},
		"a failed listing":          {redis, answers{ListKeys: {Keys: NoKeys}}, opened, RequestFailed},
		"lost marks":                {drain, answers{ReadEnds: {Outcome: Succeeded}}, pass[:3], MarksLost},
		"keys that never move":      {drain, answers{ListKeys: {Outcome: Succeeded, Keys: SameKeys}}, slices.Repeat(pass, mostIdlePasses), KeysStuck},
		"a source that never hears": {redis, answers{AwaitSourceHearing: {}}, move(ClaimBehindWrite), Done},
		"a source that refuses":     {redis, answers{TellSource: {}}, checked, RequestFailed},
		"a source turned replica":   {redis, answers{TellSource: {}, CheckSource: {Outcome: Succeeded, SourceFollowsTarget: true}}, checked, Done},
	} {
		if sent, end := run(c.start, c.answers); !slices.Equal(sent, c.want) || end != c.end {
			t.Errorf("%s: got %v and end %d, want %v and end %d", name, sent, end, c.want, c.end)
		}
	}
}

func TestPassesThatMoveKeysAreNotIdle(t *testing.T) {
	state, _ := StartDrain()
	for range 10 * mostIdlePasses {
		state, _ = state.Next(Observation{Outcome: Succeeded, MarksStand: true, Keys: OtherKeys})
	}
	if state.End() != Running {
		t.Errorf("it ended with %d", state.End())
	}
}
