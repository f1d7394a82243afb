package node

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"

	"github.com/ctl/ctl/internal/model/rdb"
)

// Digest stands for a key's value, whatever its encoding or the server's version. It leaves out
// the key's own expiry. The zero Digest stands for a missing key.
type Digest struct {
	Type KeyType
	sum  [sha256.Size]byte
}

// Exists reports whether the key was there.
func (d Digest) Exists() bool { return d != Digest{} }

// DigestBytes is about the most that one request of a digest reads.
const DigestBytes = 1 << 20

// The members of a collection that one request reads, at first and at most.
const firstMembers, digestMembers = 16, 512

// nextCount is how many members to ask for after these, going by their size.
func nextCount(members, bytes int) int64 {
	if members == 0 {
		return firstMembers
	}
	return min(max(int64(members)*DigestBytes/int64(max(bytes, 1)), 1), digestMembers)
}

// DigestsWhole reports whether the key has a type that Digest cannot read in pieces, such as a module's.
func (c *Conn) DigestsWhole(ctx context.Context, name string) (bool, error) {
	kind, err := c.do(ctx, "TYPE", name).Text()
	return !slices.Contains([]KeyType{NoKey, String, List, SortedSet, Set, Hash, Stream}, KeyType(kind)), err
}

// Digest reads a key's value, a big one in pieces. If a client writes to the key meanwhile, it may
// fail with ErrChanged, or stand for a value that the key never had.
func (c *Conn) Digest(ctx context.Context, name string) (Digest, error) {
	answer, err := c.do(ctx, "TYPE", name).Text()
	kind := KeyType(answer)
	if err != nil || kind == NoKey {
		return Digest{}, err
	}
	d := digester{conn: c, name: name, hash: sha256.New()}
	switch kind {
	case String:
		err = d.addString(ctx)
	case List, SortedSet:
		err = d.addRanked(ctx, kind)
	case Set, Hash:
		err = d.addUnordered(ctx, kind)
	case Stream:
		err = d.addStream(ctx)
	default:
		err = d.addPayload(ctx)
	}
	if replyIs(err, "WRONGTYPE", "NOGROUP", "ERR no such key") || isMissing(err) && !isRedirection(err) {
		err = ErrChanged
	}
	if err != nil {
		return Digest{}, err
	}
	return Digest{kind, [sha256.Size]byte(d.hash.Sum(nil))}, nil
}

func isRedirection(err error) bool { return replyIs(err, "ASK ", "MOVED") }

// digester hashes one key.
type digester struct {
	conn *Conn
	name string
	hash hash.Hash
}

// appendReply encodes strings, integers and arrays of them so that no two look the same.
func appendReply(b []byte, reply any) []byte {
	switch v := reply.(type) {
	case string:
		return append(binary.AppendUvarint(append(b, 's'), uint64(len(v))), v...)
	case int64:
		return binary.AppendVarint(append(b, 'i'), v)
	case []any:
		b = binary.AppendUvarint(append(b, 'a'), uint64(len(v)))
		for _, item := range v {
			b = appendReply(b, item)
		}
		return b
	}
	return append(b, 'n')
}

func (d digester) add(replies ...any) { d.hash.Write(appendReply(nil, replies)) }

func sizeOf(reply any) (bytes int) {
	for _, item := range array(reply) {
		bytes += sizeOf(item)
	}
	word, _ := reply.(string)
	return bytes + len(word)
}

func (d digester) addString(ctx context.Context) error {
	length, err := d.conn.do(ctx, "STRLEN", d.name).Int64()
	for from := int64(0); err == nil && from < length; from += DigestBytes {
		var piece string
		piece, err = d.conn.do(ctx, "GETRANGE", d.name, from, from+DigestBytes-1).Text()
		d.add(piece)
	}
	return err
}

func (d digester) addPayload(ctx context.Context) error {
	dump, err := d.conn.do(ctx, "DUMP", d.name).Text()
	d.add(rdb.PayloadBody(dump))
	return err
}

func (d digester) count(ctx context.Context, kind KeyType) (int64, error) {
	members, err := d.conn.do(ctx, collections[kind].count, d.name).Int64()
	if err == nil && members == 0 {
		err = ErrChanged
	}
	return members, err
}

// addRanked reads a list, or a sorted set, whose order follows from its scores and members alone.
func (d digester) addRanked(ctx context.Context, kind KeyType) error {
	members, err := d.count(ctx, kind)
	for from, count := int64(0), int64(firstMembers); err == nil && from < members; {
		read := command{"LRANGE", d.name, from, from + count - 1}
		if kind == SortedSet {
			read = command{"ZRANGE", d.name, from, from + count - 1, "WITHSCORES"}
		}
		var words []any
		if words, err = d.conn.do(ctx, read...).Slice(); err == nil && kind == SortedSet {
			err = d.conn.withAddr(normalizeScores(words))
		}
		for _, word := range words {
			d.add(word)
		}
		from, count = from+count, nextCount(int(count), sizeOf(words))
	}
	return err
}

// normalizeScores spells each score in one way, since versions print different digits.
func normalizeScores(words []any) error {
	for i := 1; i < len(words); i += 2 {
		score, err := strconv.ParseFloat(str(words[i]), 64)
		if err != nil {
			return err
		}
		if score == 0 {
			score = 0 // only some encodings keep the sign of a zero
		}
		words[i] = strconv.FormatFloat(score, 'g', -1, 64)
	}
	return nil
}

// memberSum adds up the hashes of members, which gives the same in any order.
type memberSum struct {
	members int64
	parts   [sha256.Size / 8]uint64
	seen    map[[sha256.Size]byte]bool // nil if repeats are counted again
}

func (s *memberSum) add(member []any) {
	sum := sha256.Sum256(appendReply(nil, member))
	if s.seen[sum] {
		return
	}
	if s.seen != nil {
		s.seen[sum] = true
	}
	s.members++
	for i := range s.parts {
		s.parts[i] += binary.LittleEndian.Uint64(sum[8*i:])
	}
}

// addUnordered reads a set or a hash. A scan seldom repeats a member, so it spends memory on
// telling repeats apart only once the count has shown that there may be some.
func (d digester) addUnordered(ctx context.Context, kind KeyType) error {
	members, err := d.count(ctx, kind)
	if err != nil {
		return err
	}
	var sum memberSum
	scanned, err := d.scan(ctx, kind, members, &sum)
	if err == nil && (scanned != members || sum.members != members) {
		sum = memberSum{seen: map[[sha256.Size]byte]bool{}}
		_, err = d.scan(ctx, kind, members, &sum)
	}
	for _, part := range sum.parts {
		d.add(strconv.FormatUint(part, 16))
	}
	return err
}

func (d digester) scan(ctx context.Context, kind KeyType, members int64, sum *memberSum) (scanned int64, err error) {
	verb, width := "SSCAN", 1
	if kind == Hash {
		verb, width = "HSCAN", 2
	}
	// A collection that grows faster than it is read must not hold the scan forever.
	const mostRepeats = 8
	for cursor, count := "0", int64(firstMembers); scanned <= mostRepeats*(members+digestMembers); {
		reply, err := d.conn.do(ctx, verb, d.name, cursor, "COUNT", count).Slice()
		if err != nil {
			return 0, err
		}
		if len(reply) != 2 {
			return 0, d.conn.withAddr(fmt.Errorf("%s gave no cursor", verb))
		}
		piece := slices.Collect(slices.Chunk(array(reply[1]), width))
		scanned, count = scanned+int64(len(piece)), nextCount(len(piece), sizeOf(reply[1]))
		if kind == Hash {
			if piece, err = d.withFieldExpiry(ctx, piece); err != nil {
				return 0, err
			}
		}
		for _, member := range piece {
			sum.add(member)
		}
		if cursor = str(reply[0]); cursor == "0" {
			return scanned, nil
		}
	}
	return 0, ErrChanged
}

// withFieldExpiry adds its time to each field that expires, and drops those that have expired.
func (d digester) withFieldExpiry(ctx context.Context, pairs [][]any) (live [][]any, err error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	ask := command{"HPEXPIRETIME", d.name, "FIELDS", len(pairs)}
	for _, pair := range pairs {
		ask = append(ask, pair[0])
	}
	times, err := d.conn.do(ctx, ask...).Slice()
	switch {
	case IsUnsupported(err):
		return pairs, nil
	case err != nil:
		return nil, err
	case len(times) != len(pairs):
		return nil, ErrChanged
	}
	for i, pair := range pairs {
		if at := integer(times[i]); at == noExpiry {
			live = append(live, pair)
		} else if at >= 0 {
			live = append(live, append(pair, at))
		}
	}
	return live, nil
}

// addStream leaves out idle times, and the counters that only some versions keep.
func (d digester) addStream(ctx context.Context) error {
	replies, err := d.conn.sendAll(ctx, []command{{"XINFO", "STREAM", d.name}, {"XINFO", "GROUPS", d.name}})
	if err != nil {
		return err
	}
	about := fields(replies[0].Val())
	d.add(about["length"], about["last-generated-id"])
	err = d.eachEntry(ctx, integer(about["length"]), func(from string, count int64) command {
		return command{"XRANGE", d.name, from, "+", "COUNT", count}
	}, func(entry []any) { d.add(entry...) })
	for _, group := range array(replies[1].Val()) { // servers list groups and consumers by name
		if err == nil {
			err = d.addGroup(ctx, fields(group))
		}
	}
	return err
}

func (d digester) addGroup(ctx context.Context, group map[string]any) error {
	d.add(group["name"], group["last-delivered-id"], group["consumers"], group["pending"])
	consumers, err := d.conn.do(ctx, "XINFO", "CONSUMERS", d.name, group["name"]).Slice()
	if err != nil {
		return err
	}
	for _, consumer := range consumers {
		d.add(fields(consumer)["name"])
	}
	return d.eachEntry(ctx, integer(group["pending"]), func(from string, count int64) command {
		return command{"XPENDING", d.name, group["name"], from, "+", count}
	}, func(entry []any) {
		const idleField = 2
		if len(entry) > idleField {
			entry[idleField] = nil
		}
		d.add(entry...)
	})
}

// eachEntry pages through that many entries, each of which starts with its id.
func (d digester) eachEntry(ctx context.Context, left int64, read func(from string, count int64) command, visit func(entry []any)) error {
	for from, count := "-", int64(firstMembers); left > 0; {
		entries, err := d.conn.do(ctx, read(from, count)...).Slice()
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			return ErrChanged
		}
		for _, reply := range entries {
			entry := array(reply)
			if len(entry) == 0 {
				return d.conn.withAddr(errors.New("an entry of a stream has no id"))
			}
			from = "(" + str(entry[0])
			visit(entry)
		}
		left, count = left-int64(len(entries)), nextCount(len(entries), sizeOf(entries))
	}
	return nil
}
