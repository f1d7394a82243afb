package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrLeaseLapsed is returned in place of a request that would be sent after a break in Presence.
var ErrLeaseLapsed = errors.New("every connection was closed, so another run may have changed the cluster")

// Presence shows that other runs could see this one all along: it keeps a socket to each node that
// is never renewed, and holds for as long as one of them lasts.
type Presence struct {
	mu      sync.Mutex
	begun   bool
	sockets []*heldSocket // those that count
	opened  sync.Map      // the latest socket to each node, by its Conn
}

type heldSocket struct {
	mu     sync.Mutex
	conn   *redis.Conn
	broken bool
}

// Keep adds a socket to the node.
func (p *Presence) Keep(ctx context.Context, c *Conn) error {
	socket, err := p.socketTo(ctx, c)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begun, p.sockets = true, append(p.sockets, socket)
	return nil
}

// socketTo takes the earlier one if it still stands. A new one is kept from idling out until the pool closes.
func (p *Presence) socketTo(ctx context.Context, c *Conn) (*heldSocket, error) {
	earlier, _ := p.opened.Load(c)
	if socket, found := earlier.(*heldSocket); found && socket.ping(ctx) == nil {
		return socket, nil
	}
	socket := &heldSocket{conn: c.client.Conn()}
	if err := cmp.Or(socket.ping(ctx), c.showWithoutName(ctx, socket.conn)); err != nil {
		return nil, c.withAddr(err)
	}
	p.opened.Store(c, socket)
	go func() {
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for socket.ping(ctx) == nil {
			select {
			case <-c.pool.Closed():
				return
			case <-ticker.C:
			}
		}
	}()
	return socket, nil
}

// Drop gives the sockets up, so that Holds is false until the next Keep.
func (p *Presence) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets = nil
}

// Holds asks the nodes. It is true of a run that has never claimed a presence.
func (p *Presence) Holds(ctx context.Context) bool {
	p.mu.Lock()
	begun, sockets := p.begun, p.sockets
	p.mu.Unlock()
	// One answer is enough, so the next socket is asked only if the last is broken or slow.
	const slow = 50 * time.Millisecond
	answers, asked := make(chan error, len(sockets)), 0
	for failed := 0; failed < len(sockets); {
		if asked < len(sockets) {
			go func(s *heldSocket) { answers <- s.ping(ctx) }(sockets[asked])
			asked++
		}
		select {
		case err := <-answers:
			if err == nil {
				return true
			}
			failed++
		case <-time.After(slow): // each ping has a deadline
		}
	}
	return !begun
}

func (s *heldSocket) ping(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken {
		return net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	err := s.conn.Do(ctx, "PING").Err() // a subscribed socket answers with an array
	if s.broken = err != nil && !IsReply(err); !s.broken {
		return nil // an error reply shows as well as any that the socket stands
	}
	_ = s.conn.Close() // it is of no more use either way
	return err
}
