package plan

import (
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// Action is a change to membership or roles. Its value is its name in JSON.
type Action string

// The actions, each done by a Step's Node.
const (
	Claim         Action = "claim"            // take Slots and Epoch, while still alone
	CopyLibraries Action = "copy-functions"   // from Peer
	Release       Action = "release"          // stop claiming Slots, and keep their keys
	Join          Action = "join"             // meet every member, and be met by them
	Replicate     Action = "replicate"        // follow Peer
	AwaitSync     Action = "await-sync"       // catch up with Peer, which it follows already
	Failover      Action = "failover"         // take over from Peer, losing nothing
	Takeover      Action = "takeover"         // take over from Peer, which is dead
	Assert        Action = "assert"           // make every view agree that it owns its slots
	LearnAddress  Action = "learn-address"    // be met by Peer, which tells it its own IP
	CancelJobs    Action = "cancel-migration" // end its atomic migrations of Slots
	Reset         Action = "reset"            // drop its keys, its id and all that it knows of the cluster
	Remove        Action = "remove"           // leave, if it is alive, and be forgotten everywhere
)

// Step is one Action.
type Step struct {
	Action Action          `json:"action"`
	Node   topology.NodeID `json:"node"`
	Peer   topology.NodeID `json:"peer,omitempty"`
	Slots  slot.Set        `json:"slots,omitzero"`
	Epoch  topology.Epoch  `json:"-"`
	// LosesData marks the Takeover of a replica that has none of its primary's data, or only an old snapshot,
	// and the Reset of a node whose keys may exist nowhere else.
	LosesData bool `json:"loses_data,omitempty"`
}

// SameSteps compares two lists of steps.
func SameSteps(a, b []Step) bool {
	return slices.EqualFunc(a, b, func(x, y Step) bool {
		return x.Action == y.Action && x.Node == y.Node && x.Peer == y.Peer && x.Slots.Equal(y.Slots) && x.LosesData == y.LosesData
	})
}

// CancelStep is the step that ends a job. There is none while its controller is out of reach;
// the other end then drops the job by itself.
func CancelStep(snap *topology.Snapshot, job topology.Job) (step Step, ok bool) {
	for _, id := range []topology.NodeID{job.From, job.To} {
		if n := snap.Node(id); n != nil && n.Live() && n.Dialect.Controller(job.From, job.To) == id {
			return Step{Action: CancelJobs, Node: id, Slots: job.Slots}, true
		}
	}
	return Step{}, false
}
