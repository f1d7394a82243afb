package explorer

import (
	"fmt"

	"github.com/ctl/ctl/internal/model/handover"
)

type eventKind uint8

// The events up to lateArrival are bound to happen. The rest may never.
const (
	answered eventKind = iota
	rejected
	ranOnReplica
	gaveUpOnReplica
	removedCopies
	leftCopies
	decided
	repaired
	repairFailed
	heard
	replicated
	promoted
	lateArrival
	wrote
	deleted
	foundDeleted
	restarted
	restartedOlder
	thawed
	relinked
	requestLost
	replyLost
	delayed
	copiedTwice
	stopped
	unlinked
	failoverBegan
	markCleared
)

func (k eventKind) isBoundToHappen() bool { return k <= lateArrival }

type event struct {
	kind        eventKind
	request     handover.Request
	decision    Decision
	chore       choreKind
	key         Keys
	node, other ID
}

var requestEvents = map[eventKind]string{
	answered:     "ctl: %s",
	rejected:     "ctl: %s, which fails",
	ranOnReplica: "ctl: %s, which so far has run only on the replica",
	lateArrival:  "the delayed request to %s arrives",
	requestLost:  "ctl: %s, but the request is lost",
	replyLost:    "ctl: %s, which runs, but the reply is lost",
	delayed:      "ctl: %s, but the request is delayed and times out",
	copiedTwice:  "ctl: %s, which times out and leaves them on both ends",
}

var nodeEvents = map[eventKind]string{
	gaveUpOnReplica: "ctl gives up waiting for %s",
	removedCopies:   "ctl removes from %s what the MIGRATE that timed out has left there",
	leftCopies:      "ctl cannot clean up on %s, which has been replaced",
	replicated:      "%s catches up with its primary",
	promoted:        "%s is promoted",
	wrote:           "a client creates key b on %s",
	foundDeleted:    "a client reads the deleted key on %s",
	restarted:       "%s restarts",
	restartedOlder:  "%s restarts from older files",
	thawed:          "%s wakes",
	relinked:        "%s gets its link back",
	stopped:         "%s crashes or freezes",
	unlinked:        "%s loses the link to its primary",
	failoverBegan:   "%s begins a manual failover, and holds writes",
	markCleared:     "another tool clears the mark on %s",
}

func (e event) String() string {
	switch e.kind {
	case heard:
		return fmt.Sprintf("%s hears from %s", e.node, e.other)
	case deleted:
		return fmt.Sprintf("a client deletes %s on %s", e.key, e.node)
	case decided:
		return fmt.Sprintf("ctl reads the cluster, and decides to %s", e.decision)
	case repaired:
		return fmt.Sprintf("ctl: %s %s", e.chore, e.node)
	case repairFailed:
		return fmt.Sprintf("ctl: %s %s, which fails", e.chore, e.node)
	}
	if e.request != 0 {
		return fmt.Sprintf(requestEvents[e.kind], e.request)
	}
	return fmt.Sprintf(nodeEvents[e.kind], e.node)
}
