package continuity

import (
	"slices"
	"time"
)

// Client is a connection that a server lists.
type Client struct {
	LastCommand string
	Idle        time.Duration // in whole seconds
}

// Promotion is what is known of a node that was promoted a moment ago.
type Promotion struct {
	Now Mark
	// Earlier is a mark from before which no write matters, such as its last as a replica. It is nil if
	// nobody was watching.
	Earlier *Mark
	Clients []Client // all but ctl's own
}

// MayHaveTakenWrites is false only if no client can have sent the node a write since its promotion.
//
// Its stream does not tell, because a DEL of a missing key leaves no trace there. Its counts of
// commands do, unless they also grew by what it replicated before. Then its clients have to be
// shown to have kept quiet.
func (p Promotion) MayHaveTakenWrites() bool {
	if p.Earlier == nil || p.Earlier.RunID != p.Now.RunID {
		return p.hasWrittenToStream() || slices.ContainsFunc(p.Clients, Client.lastWrote)
	}
	if !p.Now.activitySince(*p.Earlier).Wrote {
		return false
	}
	watched := time.Duration(p.Now.Clock-min(p.Now.Clock, p.Earlier.Clock)) * time.Millisecond
	mayHaveWritten := func(c Client) bool {
		return c.Idle <= watched+time.Second && c.LastCommand != noCommand && effectOf[parent(c.LastCommand)] != administers
	}
	return p.hasLostClients() || slices.ContainsFunc(p.Clients, mayHaveWritten)
}

// noCommand is how a server lists a client that has sent none.
const noCommand = "NULL"

func (c Client) lastWrote() bool {
	e := effectOf[parent(c.LastCommand)]
	return c.LastCommand != noCommand && e != administers && e != reads && e != asks
}

// hasWrittenToStream allows for the pings that a primary sends its replicas.
func (p Promotion) hasWrittenToStream() bool {
	const ping = int64(len("*1\r\n$4\r\nPING\r\n"))
	stream := p.Now.Replication
	written := stream.Offset - (stream.PreviousEnd - 1)
	mostPings := int64(p.Now.LongestUptime/time.Second) + 1
	return written%ping != 0 || written/ping > mostPings
}

// hasLostClients reports whether a client's connection has closed, whose last command is then unknown.
func (p Promotion) hasLostClients() bool {
	open := func(m Mark) int64 {
		if m.Replication.LinkUp { // the link to a primary counts as a client
			return m.Traffic.Clients - 1
		}
		return m.Traffic.Clients
	}
	// Other nodes connect too, as replicas or for a job.
	accepted := p.Now.Traffic.Accepted - p.Earlier.Traffic.Accepted
	for _, name := range []string{"psync", "cluster|syncslots"} {
		accepted -= p.Now.Calls[name].Ran - p.Earlier.Calls[name].Ran
	}
	return open(*p.Earlier)+max(accepted, 0) > open(p.Now)
}
