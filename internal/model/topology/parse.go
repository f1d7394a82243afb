package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// MaxListingBytes bounds a saved listing. A thousand nodes with every slot open need under 2 MiB.
const MaxListingBytes = 8 << 20

// Limits on a view, each far past any real cluster. They keep the work on it in step with its size.
const (
	mostNodes      = 5000
	mostMarks      = 2 * slot.Count
	mostLineBytes  = 2 << 20
	mostFieldBytes = 1 << 10
)

// ParseView reads CLUSTER NODES output or a nodes.conf, along with what surrounds a paste of one.
func ParseView(listing string) (*View, error) {
	view := &View{byID: map[NodeID]*Member{}}
	number, marks := 0, 0
	if strings.Contains(listing, "\r") {
		listing = lineEndings.Replace(listing)
	}
	for line := range strings.Lines(listing) {
		number++
		if len(line) > mostLineBytes {
			return nil, fmt.Errorf("line %d is longer than the limit of %s", number, text.Bytes(mostLineBytes))
		}
		fields := strings.Fields(line)
		if len(fields) == 0 || isSurrounding(fields) {
			continue
		}
		m, err := parseMember(fields)
		if err == nil {
			err = view.add(m)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if len(view.Members) > mostNodes {
			return nil, fmt.Errorf("it lists more than the limit of %s", text.Count(mostNodes, "node"))
		}
		if marks += len(m.Migrating) + len(m.Importing); marks > mostMarks {
			return nil, fmt.Errorf("it has more than the limit of %s", text.Count(mostMarks, "open-slot mark"))
		}
	}
	if len(view.Members) == 0 {
		return nil, errors.New("it lists no node")
	}
	return view, nil
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (v *View) add(m *Member) error {
	if v.byID[m.ID] != nil {
		return fmt.Errorf("node %s is listed twice; give one node's listing", m.ID.Short())
	}
	if m.Has(FlagMyself) {
		if v.Self != "" {
			return errors.New("a second node is flagged myself; give one node's listing")
		}
		v.Self = m.ID
	}
	v.Members = append(v.Members, m)
	v.byID[m.ID] = m
	return nil
}

var (
	surrounding = regexp.MustCompile("(?i)^(vars currentEpoch |#|```|Warning: Using a password|Default(ed|ing) container )|cluster nodes|nodes\\S*\\.conf|[>$#%]$")
	nodeData    = regexp.MustCompile(`[0-9a-f]{30} \S*:\d|connected|\[\d+-[<>]`)
)

// isSurrounding recognises prompts, code fences and the last line of a nodes.conf. Anything that
// has node data in it must parse, so that damage is reported instead of skipped.
func isSurrounding(fields []string) bool {
	if NodeID(fields[0]).Valid() {
		return false
	}
	line := strings.Join(fields, " ")
	return surrounding.MatchString(line) && !nodeData.MatchString(line)
}

func parseMember(fields []string) (*Member, error) {
	const fixedFields = 8
	m := &Member{ID: NodeID(fields[0])}
	if !m.ID.Valid() {
		return nil, fmt.Errorf("%.48q is not a node id of 40 hex digits", fields[0])
	}
	if len(fields) < fixedFields {
		return nil, fmt.Errorf("it is cut short: %d fields of at least %d", len(fields), fixedFields)
	}
	if max(len(fields[1]), len(fields[2])) > mostFieldBytes {
		return nil, fmt.Errorf("its address or its flags are longer than the limit of %s", text.Bytes(mostFieldBytes))
	}
	if err := m.parseAddress(fields[1]); err != nil {
		return nil, fmt.Errorf("address %.80q: %w", fields[1], err)
	}
	for flag := range strings.SplitSeq(fields[2], ",") {
		m.Flags = append(m.Flags, Flag(flag))
	}
	if !m.IsPrimary() && !m.IsReplica() && !m.Failing() && !m.Has(FlagHandshake) && !m.Has("noflags") {
		return nil, fmt.Errorf("flags %.48q give the node no role", fields[2])
	}
	if fields[3] != "-" {
		if m.Primary = NodeID(fields[3]); !m.Primary.Valid() {
			return nil, fmt.Errorf("%.48q is neither a primary's id nor -", fields[3])
		}
	}
	var numbers [3]uint64
	for i, field := range fields[4:7] {
		n, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.48q is not a timestamp or an epoch", field)
		}
		numbers[i] = n
	}
	m.PingSent, m.PongReceived, m.Epoch = UnixMilli(numbers[0]), UnixMilli(numbers[1]), Epoch(numbers[2])
	m.Connected = fields[7] == "connected"
	m.Answering = m.Connected && fields[4] == "0"
	if fields[7] != "connected" && fields[7] != "disconnected" {
		return nil, fmt.Errorf("link state %.48q is neither connected nor disconnected", fields[7])
	}
	return m, m.parseSlots(fields[fixedFields:])
}

// parseAddress reads ip:port[@bus][,hostname][,name=value...].
func (m *Member) parseAddress(field string) (err error) {
	parts := strings.Split(field, ",")
	if m.Addr, m.Bus, err = splitAddr(parts[0]); err != nil {
		return err
	}
	for _, part := range parts[1:] {
		switch name, value, isPair := strings.Cut(part, "="); {
		case !isPair && part != "":
			m.Hostname = part
		case name == "availability-zone":
			m.Zone = value
		case name == "tls-port" && m.Addr.Port == 0:
			if m.Addr.Port, err = parsePort(value); err != nil {
				return err
			}
		}
	}
	return nil
}

var markPattern = regexp.MustCompile(`^\[(\d+)-([<>])-([0-9a-f]{40})\]$`)

func (m *Member) parseSlots(fields []string) error {
	var ranges []slot.Range
	for _, field := range fields {
		if strings.HasPrefix(field, "[") {
			if err := m.parseMark(field); err != nil {
				return err
			}
			continue
		}
		r, err := slot.ParseRange(field)
		if err != nil {
			return err
		}
		ranges = append(ranges, r)
	}
	m.Slots = slot.FromRanges(ranges...)
	return nil
}

func (m *Member) parseMark(field string) error {
	match := markPattern.FindStringSubmatch(field)
	if match == nil {
		return fmt.Errorf("%.60q is not an open-slot mark", field)
	}
	s, err := slot.Parse(match[1])
	if err != nil {
		return err
	}
	marks := &m.Migrating
	if match[2] == "<" {
		marks = &m.Importing
	}
	if *marks == nil {
		*marks = map[slot.Slot]NodeID{}
	}
	(*marks)[s] = NodeID(match[3])
	return nil
}
