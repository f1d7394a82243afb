package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/ctl/ctl/internal/model/topology"
)

// Watch is one socket that watches keys while it reads them. After any error it is only closed,
// since the watch may have ended.
type Watch struct {
	conn   *Conn
	socket *redis.Conn
	keys   []Key
}

// Watch starts to watch the keys of a staging, and its receipt.
func (c *Conn) Watch(ctx context.Context, s Staging) (*Watch, error) {
	w := &Watch{conn: c, socket: c.client.Conn(), keys: s.Keys()}
	_, err := w.send(ctx, command{"UNLINK", s.receipt()}, withKeys(command{"WATCH", s.receipt()}, w.keys))
	if err != nil {
		w.Close(ctx)
		return nil, err
	}
	return w, c.own.add("unlink", 1, nil)
}

// Close ends the watch.
func (w *Watch) Close(ctx context.Context) {
	_, _ = w.send(ctx, command{"UNWATCH"}) // a socket on which this fails is not used again
	_ = w.socket.Close()
}

func (w *Watch) send(ctx context.Context, commands ...command) ([]*redis.Cmd, error) {
	ctx, cancel := withDeadline(ctx)
	defer cancel()
	pipe := w.socket.Pipeline()
	replies := make([]*redis.Cmd, len(commands))
	for i, args := range commands {
		replies[i] = pipe.Do(ctx, args...)
	}
	_, err := pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) || replyIs(err, "WRONGTYPE") {
		return nil, ErrChanged
	}
	return replies, w.conn.withAddr(err)
}

// Extent is how many members a collection has, and for how long.
type Extent struct {
	Members int64
	TTL     TTL
}

// Extent fails with ErrChanged if the key has gone.
func (w *Watch) Extent(ctx context.Context, k TypedKey) (Extent, error) {
	replies, err := w.send(ctx, command{"PTTL", k.Key.Name}, command{collections[k.Type].count, k.Key.Name})
	if err != nil {
		return Extent{}, err
	}
	ms, members := integer(replies[0].Val()), integer(replies[1].Val())
	if members == 0 || (ms <= 0 && ms != noExpiry) {
		return Extent{}, ErrChanged
	}
	return Extent{members, TTL(max(ms, 0))}, nil
}

// Piece is some members of a collection.
type Piece struct {
	Members, Bytes int64
	Longest        int64  // the bytes of its longest string
	Total          int64  // the members of the whole collection
	Next           Cursor // 0 after the last piece

	words    []any           // as the command that adds them takes them
	expiries map[int64][]any // fields, by the time at which they expire
}

// Read returns about count members.
func (w *Watch) Read(ctx context.Context, k TypedKey, from Cursor, count int64) (Piece, error) {
	name, last := k.Key.Name, int64(from)+count-1
	read := map[KeyType]command{
		Hash: {"HSCAN", name, uint64(from), "COUNT", count}, Set: {"SSCAN", name, uint64(from), "COUNT", count},
		SortedSet: {"ZRANGE", name, uint64(from), last, "WITHSCORES"}, List: {"LRANGE", name, uint64(from), last},
	}[k.Type]
	replies, err := w.send(ctx, read, command{collections[k.Type].count, name})
	if err != nil {
		return Piece{}, err
	}
	p := Piece{words: array(replies[0].Val()), Total: integer(replies[1].Val())}
	if k.Type == Hash || k.Type == Set {
		if len(p.words) != 2 {
			return Piece{}, w.conn.withAddr(fmt.Errorf("%s gave no cursor", read[0]))
		}
		next, err := strconv.ParseUint(str(p.words[0]), 10, 64)
		if err != nil {
			return Piece{}, w.conn.withAddr(err)
		}
		p.Next, p.words = Cursor(next), array(p.words[1])
	} else if last+1 < p.Total {
		p.Next = Cursor(last + 1)
	}
	for i, word := range p.words {
		size := int64(len(str(word)))
		p.Bytes, p.Longest = p.Bytes+size, max(p.Longest, size)
		if k.Type == SortedSet && i%2 == 1 { // ZADD takes the score first
			p.words[i-1], p.words[i] = word, p.words[i-1]
		}
	}
	if p.Members = int64(len(p.words)); k.Type == Hash || k.Type == SortedSet {
		p.Members /= 2
	}
	return p, nil
}

// ReadFieldExpiry adds to a piece of a hash the times at which its fields expire.
func (w *Watch) ReadFieldExpiry(ctx context.Context, k TypedKey, p *Piece) error {
	if k.Type != Hash || p.Members == 0 {
		return nil
	}
	ask := append(make(command, 0, 4+p.Members), "HPEXPIRETIME", k.Key.Name, "FIELDS", p.Members)
	for i := range p.Members {
		ask = append(ask, p.words[2*i])
	}
	replies, err := w.send(ctx, ask)
	if err != nil {
		return err
	}
	times := array(replies[0].Val())
	if int64(len(times)) != p.Members || slices.Contains(times, any(int64(gone))) {
		return ErrChanged
	}
	p.expiries = map[int64][]any{}
	for i, reply := range times {
		if at := integer(reply); at >= 0 {
			p.expiries[at] = append(p.expiries[at], p.words[2*i])
		}
	}
	return nil
}

// Commit drops the keys, leaves the receipt, and sends the slot's clients to the target, all at
// once. It fails with ErrChanged, having done nothing, if anyone has touched a watched key.
func (w *Watch) Commit(ctx context.Context, s Staging, target topology.NodeID) error {
	replies, err := w.send(ctx, command{"MULTI"}, command{"SET", s.receipt(), s.Token}, withKeys(command{"UNLINK"}, w.keys),
		setSlot(s.Slot, Migrating, target), command{"EXEC"})
	if err != nil {
		return err
	}
	return w.conn.own.add("unlink", 1, w.conn.firstRefusal(array(replies[len(replies)-1].Val())))
}
