package guard

import "github.com/ctl/ctl/internal/model/topology"

// Content is what keeps a node from joining or leaving.
type Content int

// The kinds of content.
const (
	KeysOrPeers Content = iota
	Functions
	Slots
)

// NotEmptyError marks the refusal of a node for what it has. Its text is that of Err.
type NotEmptyError struct {
	Node *topology.Node
	Has  Content
	Err  error
}

// NotEmpty marks err.
func NotEmpty(n *topology.Node, has Content, err error) error { return &NotEmptyError{n, has, err} }

func (e *NotEmptyError) Error() string { return e.Err.Error() }

func (e *NotEmptyError) Unwrap() error { return e.Err }
