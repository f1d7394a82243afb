package testbed

import (
	"fmt"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// Damage is a key that is not as the application was told.
type Damage struct {
	Key  string
	Slot slot.Slot
	What string
}

func (d Damage) String() string { return fmt.Sprintf("%s (slot %d): %s", d.Key, d.Slot, d.What) }

// period is a stretch of one server's time.
type period struct {
	server   *Server
	from, to time.Time
}

func (p period) overlaps(other period) bool {
	return p.server == other.server && !p.from.After(other.to) && !other.from.After(p.to)
}

// write is a command that a server ran, or may have, and its time in flight.
type write struct {
	period
	keys []*key
}

// WritesSentTo counts the writes that the server ran, or may have, which were in flight between the two times.
// A write counts once it has ended, so Stop or Pause comes first.
func (a *Application) WritesSentTo(s *Server, from, to time.Time) (count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.history {
		if w.overlaps(period{s, from, to}) {
			count++
		}
	}
	return count
}

// ForgetWrites excuses the keys that the server wrote between the two times, as a crash alone may lose those writes.
func (a *Application) ForgetWrites(s *Server, from, to time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forgotten = append(a.forgotten, period{s, from, to})
}

func (a *Application) excusedKeys() map[*key]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	excused := map[*key]bool{}
	for _, w := range a.history {
		if slices.ContainsFunc(a.forgotten, w.overlaps) {
			for _, k := range w.keys {
				excused[k] = true
			}
		}
	}
	return excused
}

// Verify stops the application, and fails on any damage, a failed login, or a subscriber that hears nothing.
func (a *Application) Verify() {
	a.t.Helper()
	a.Stop()
	if err := a.router.loginError(); err != nil {
		a.t.Fatalf("the application was locked out: %v", err)
	}
	var wrong []string
	for _, d := range a.Damage() {
		wrong = append(wrong, d.String())
	}
	if len(wrong) > 0 {
		a.t.Fatalf("%d keys are not as the application was told: %s", len(wrong), text.List(wrong))
	}
	if !a.subscriber.hears() {
		a.t.Fatalf("the application's subscriber hears nothing")
	}
}

// readScript gives a key's value as value.String would, and its PTTL. As a script, it sees both at one moment.
const readScript = `
local key = KEYS[1]
local kind = redis.call('TYPE', key).ok
local words = {kind}
local function add(word) table.insert(words, word) end
if kind == 'none' then
	return {'nothing', -2}
elseif kind == 'string' then
	add(redis.call('GET', key))
elseif kind == 'hash' then
	local fields = redis.call('HKEYS', key)
	table.sort(fields)
	for _, field in ipairs(fields) do add(field .. '=' .. redis.call('HGET', key, field)) end
elseif kind == 'list' then
	for _, item in ipairs(redis.call('LRANGE', key, 0, -1)) do add(item) end
elseif kind == 'stream' then
	for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do add(entry[1] .. '=' .. entry[2][2]) end
	for _, group in ipairs(redis.call('XINFO', 'GROUPS', key)) do
		for i = 1, #group, 2 do
			if group[i] == 'last-delivered-id' then add('delivered ' .. group[i + 1] .. ' pending') end
		end
		for _, entry in ipairs(redis.call('XPENDING', key, group[2], '-', '+', 1000)) do add(entry[1]) end
	end
end
local left = redis.call('PTTL', key)
if left == -2 then return {'nothing', left} end
if left >= 0 then add('expiring') end
return {table.concat(words, ' '), left}`

// Damage stops the application, and reads every key back. It includes replies that contradicted earlier ones.
func (a *Application) Damage() (damage []Damage) {
	a.t.Helper()
	a.Stop()
	excused := a.excusedKeys()
	readings := a.askAboutEachKey(func(name string) []any { return []any{"EVAL", readScript, 1, name} })
	for i, k := range a.keys {
		if what := k.judge(readings[i], a.load.Cache); what != "" && !excused[k] {
			damage = append(damage, Damage{Key: k.name, Slot: slot.ForKey(k.name), What: what})
		}
	}
	return damage
}

// judge says what is wrong with the key, if anything.
func (k *key) judge(reading *request, evicts bool) string {
	if k.contradiction != "" {
		return k.contradiction
	}
	reply, isRead := reading.reply.([]any)
	if !isRead {
		return fmt.Sprint("cannot be read: ", reading.err)
	}
	held, left := reply[0].(string), time.Duration(reply[1].(int64))*time.Millisecond
	candidates := k.candidates(reading.ended, evicts)
	verdict := fmt.Sprintf("holds %q instead of %q", held, candidates)
	for _, v := range candidates {
		if v.String() != held {
			continue
		}
		// A move carries the time that is left, so the time that it takes may put the expiry off.
		tooSoon := reading.ended.Add(left + clockSlack).Before(v.expires)
		tooLate := left > v.lifetime+clockSlack
		if v.lifetime == 0 || (!tooSoon && !tooLate) {
			return ""
		}
		due := v.expires.Sub(reading.ended).Round(time.Millisecond)
		verdict = fmt.Sprintf("expires in %v instead of %v", left, due)
	}
	return verdict
}

// askAboutEachKey is for commands that are safe to repeat. It waits out errors, so that an outage
// does not pass for a loss.
func (a *Application) askAboutEachKey(args func(name string) []any) []*request {
	a.t.Helper()
	const batchSize = 200 // a server counts its buffers against maxmemory
	requests := make([]*request, len(a.keys))
	for i, k := range a.keys {
		requests[i] = &request{key: k.name, args: args(k.name)}
	}
	for batch := range slices.Chunk(requests, batchSize) {
		waiting := slices.Clone(batch)
		Eventually(a.t, func() error {
			a.router.send(waiting...)
			waiting = slices.DeleteFunc(waiting, func(r *request) bool { return r.outcome == answered })
			if len(waiting) > 0 {
				return fmt.Errorf("%s, about %s: %w", waiting[0].server.Addr(), waiting[0].key, waiting[0].err)
			}
			return nil
		})
	}
	return requests
}
