package testbed

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// subscriber listens on one server, and looks for another only when its connection breaks.
type subscriber struct {
	router *router
	// It listens where the first key is served, and publishes where the second is.
	listenAt, publishAt string

	heard atomic.Value // the last message
	stop  func()
}

func subscribe(r *router, listenAt, publishAt string) *subscriber {
	const longest, pause = time.Hour, 50 * time.Millisecond
	ctx, stop := context.WithTimeout(context.Background(), longest)
	s := &subscriber{router: r, listenAt: listenAt, publishAt: publishAt, stop: stop}
	go func() {
		for ctx.Err() == nil {
			s.listen(ctx)
			time.Sleep(pause)
		}
	}()
	return s
}

func (s *subscriber) channel() string { return s.listenAt + ":channel" }

func (s *subscriber) listen(ctx context.Context) {
	server := s.router.locate(s.listenAt)
	if server == nil {
		return
	}
	subscription := s.router.clientOf(server).Subscribe(ctx, s.channel())
	hangUp := func() { _ = subscription.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	for ctx.Err() == nil {
		message, err := subscription.ReceiveMessage(ctx)
		if err != nil {
			return
		}
		s.heard.Store(message.Payload)
	}
}

// publish promises nothing, like PUBLISH itself.
func (s *subscriber) publish(message string) {
	if server := s.router.locate(s.publishAt); server != nil {
		s.router.clientOf(server).Publish(context.Background(), s.channel(), message)
	}
}

// hears reports whether a message that is published now arrives.
func (s *subscriber) hears() bool {
	const patience = 20 * time.Second
	message := fmt.Sprint("sent at ", time.Now().UnixNano())
	for start := time.Now(); time.Since(start) < patience; {
		s.publish(message)
		time.Sleep(time.Millisecond + time.Since(start)/8)
		if s.heard.Load() == message {
			return true
		}
	}
	return false
}
