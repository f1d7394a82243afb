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
// commands do, unless they also grew by what it replicated before. Then each of its clients has to
// be shown to have kept quiet.
func (p Promotion) MayHaveTakenWrites() bool {
	if p.Earlier == nil || p.Earlier.RunID != p.Now.RunID {
		return p.hasWrittenToStream() || slices.ContainsFunc(p.Clients, Client.mayBeAWriter)
	}
	return p.Now.activitySince(*p.Earlier).Wrote && (p.hasLostClients() || slices.ContainsFunc(p.Clients, p.mayHaveBeenActive))
}

// mayHaveBeenActive is false of a client that has sent nothing since the earlier mark.
func (p Promotion) mayHaveBeenActive(c Client) bool {
	// A server reads the clock ten times a second, and keeps only the seconds.
	const inaccuracy = time.Second + time.Second/10
	idleSince := time.UnixMilli(int64(p.Now.Clock)).Truncate(time.Second).Add(inaccuracy - c.Idle)
	if c.onlyLooks() || idleSince.Before(time.UnixMilli(int64(p.Earlier.Clock))) {
		return false
	}
	// Had it sent anything, its last command would have been counted.
	now, counted := p.Now.Calls[c.LastCommand]
	then := p.Earlier.Calls[c.LastCommand]
	if !counted || now.Refused > then.Refused {
		return true
	}
	wouldShowInStream := effectOf[c.LastCommand] == changes && now.Errors == then.Errors
	return now.Ran > then.Ran && (!wouldShowInStream || p.hasWrittenToStream())
}

// onlyLooks is true of a connection that is new, or that a monitor or a library uses to read the
// cluster's state. Any other command can follow a write.
func (c Client) onlyLooks() bool {
	return slices.Contains([]string{"NULL", "hello", "auth", "readonly", "client", "cluster", "config", "info", "role"}, parent(c.LastCommand))
}

// mayBeAWriter leaves out a client that last read or sent PING, since every health check would count.
func (c Client) mayBeAWriter() bool {
	return !c.onlyLooks() && effectOf[parent(c.LastCommand)] != reads && !c.OnlyPings()
}

// OnlyPings is true of a connection that looks like a health check.
func (c Client) OnlyPings() bool { return c.LastCommand == "ping" }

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
