package topology

import "time"

// CallCount is what has become of one command since the server started.
type CallCount struct {
	Ran     int64
	Errors  int64         // of those that ran
	Refused int64         // before they could run
	Took    time.Duration // all of them together
	// Own is set for MIGRATE, where another tool's calls matter.
	Own OwnCalls
	// ReadOnly is set for a command that ctl does not know, if its server says that it does not write.
	ReadOnly bool
}

// Failed counts the calls that ended in an error of either kind.
func (c CallCount) Failed() int64 { return c.Errors + c.Refused }

// Calls counts each command, by names such as "set" and "cluster|setslot".
type Calls map[string]CallCount

// Arrivals counts the commands that can put a key in a slot that the node does not own.
func (c Calls) Arrivals() int64 { return c["asking"].Ran + c["restore-asking"].Ran }

// NeverAsked reports whether no MIGRATE or redirected client has reached the node.
func (c Calls) NeverAsked() bool { return len(c) > 0 && c.Arrivals() == 0 }

// OwnCalls brackets how many of a command's calls had come from this run when the server was read.
type OwnCalls struct{ AtLeast, AtMost int64 }
