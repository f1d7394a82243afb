package ui

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
)

func (u *UI) steps(s *operation.Steps) {
	for _, step := range s.List {
		u.bullet(describeStep(s.Snapshot, step))
	}
}

func (u *UI) bullet(what string) { u.paragraph(&u.out, plain, "- ", what) }

func describeStep(snap *topology.Snapshot, s plan.Step) string {
	n, peer := snap.Name(s.Node), snap.Name(s.Peer)
	switch s.Action {
	case plan.CopyLibraries:
		return fmt.Sprintf("copy the function libraries of %s to %s", peer, n)
	case plan.Release:
		return fmt.Sprintf("have %s give up its claim on %s to %s", n, s.Slots.Phrase(), peer)
	case plan.Join:
		return fmt.Sprintf("connect %s to the other nodes of the cluster", n)
	case plan.Replicate:
		return fmt.Sprintf("make %s a replica of %s", n, peer)
	case plan.AwaitSync:
		return fmt.Sprintf("wait until %s is in sync with %s", n, peer)
	case plan.Failover:
		return fmt.Sprintf("promote %s, and make %s its replica", n, peer)
	case plan.Takeover:
		if s.LosesData {
			return fmt.Sprintf("promote %s, which is empty or out of date, LOSING the keys and writes of %s that it lacks", n, peer)
		}
		return fmt.Sprintf("promote %s without an election, losing any writes that it did not get from %s", n, peer)
	case plan.LearnAddress:
		return fmt.Sprintf("make %s learn its own address again", n)
	case plan.Assert:
		return fmt.Sprintf("make every node agree that %s owns %s", n, s.Slots.Phrase())
	case plan.CancelJobs:
		return fmt.Sprintf("cancel the atomic migration of %s on %s", s.Slots.Phrase(), n)
	case plan.Reset:
		if s.LosesData {
			return fmt.Sprintf("reset %s, which the cluster has forgotten, LOSING its keys, so that it can join afresh", n)
		}
		return fmt.Sprintf("reset %s, which the cluster has forgotten, dropping any copy that it has of its primary's keys, so that it can join afresh", n)
	case plan.Remove:
		if node := snap.Node(s.Node); node != nil && node.Live() {
			return fmt.Sprintf("reset %s (%s), and have every member forget it", n, s.Node.Short())
		}
		if n == s.Node.Short() {
			return fmt.Sprintf("have every member forget node %s, which has no address", n)
		}
		return fmt.Sprintf("have every member forget %s (%s)", n, s.Node.Short())
	}
	return fmt.Sprintf("give %s to %s", s.Slots.Phrase(), n)
}
