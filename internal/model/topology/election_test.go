package topology

import (
	"strings"
	"testing"
	"time"
)

func TestOldElections(t *testing.T) {
	redis, valkey := Server{Redis, "8.8.0"}, Server{Valkey, "9.1.0"}
	for name, c := range map[string]struct {
		server              Server
		stood               string
		following           time.Duration
		holdsVotes, meetsIt bool
	}{
		"nobody has stood":                 {redis, "", 0, false, false},
		"the replica has":                  {redis, "replica", time.Minute, true, true},
		"long ago":                         {redis, "replica", 2 * time.Minute, false, false},
		"its primary has":                  {redis, "primary", 0, false, false},
		"its primary and its sibling have": {redis, "primary sibling", 0, false, true},
		"another shard's node has":         {redis, "primary other", 0, false, false},
		"Valkey forgets":                   {valkey, "replica", 0, false, false},
		"an unknown server may not":        {Server{}, "replica", 0, true, true},
	} {
		var nodes []*Node
		for id, primary := range map[NodeID]NodeID{"primary": "", "replica": "primary", "sibling": "primary", "other": ""} {
			n := &Node{Member: Member{ID: id, Primary: primary}}
			n.Server, n.HasStood = c.server, strings.Contains(c.stood, string(id))
			nodes = append(nodes, n)
		}
		snap := NewSnapshot(nodes)
		replica := snap.Node("replica")
		if holds, meets := replica.MayHoldOldVotes(c.following), snap.MayMeetOldElection(replica, c.following); holds != c.holdsVotes || meets != c.meetsIt {
			t.Errorf("%s: got %t and %t", name, holds, meets)
		}
	}
}
