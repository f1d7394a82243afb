package topology

// CallCount is how often a command has run since the server started, and how often it has failed.
type CallCount struct{ Ran, Failed int64 }

// Calls counts each command, by names such as "set" and "cluster|setslot".
type Calls map[string]CallCount

// Arrivals counts the commands that can put a key in a slot that the node does not own.
func (c Calls) Arrivals() int64 { return c["asking"].Ran + c["restore-asking"].Ran }

// NeverAsked reports whether no MIGRATE or redirected client has reached the node.
func (c Calls) NeverAsked() bool { return len(c) > 0 && c.Arrivals() == 0 }
