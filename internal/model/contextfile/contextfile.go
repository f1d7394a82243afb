// Package contextfile reads the YAML file that describes one cluster. It does no I/O.
package contextfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/topology"
)

// MaxBytes bounds a file. A thousand nodes with zones and weights need a tenth of it.
const MaxBytes = 1 << 20

// File is a context.
type File struct {
	Nodes    []string // addresses or URLs, none with a password
	Zones    map[string]string
	Weights  map[string]float64
	Settings []Setting // the other keys, which are for the command line to judge

	seen map[topology.Addr]string
}

// Setting is a key that stands for a flag.
type Setting struct {
	Name   string
	Line   int
	Values []Value
}

// Value is a scalar as it was written, or an entry of a mapping as KEY=VALUE.
type Value struct {
	Text string
	Line int
}

// Parse reads a file. canonical gives the one name of a flag that has several.
func Parse(content string, canonical func(string) string) (*File, error) {
	root, err := onlyMapping(content)
	if err != nil {
		return nil, err
	}
	f := &File{Zones: map[string]string{}, Weights: map[string]float64{}, seen: map[topology.Addr]string{}}
	lines := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key, err := scalar(root.Content[i])
		if err != nil {
			return nil, err
		}
		s := Setting{Name: canonical(key.Text), Line: key.Line}
		if s.Name == "zone" || s.Name == "weight" {
			s.Name += "s"
		}
		if first, twice := lines[s.Name]; twice {
			return nil, fmt.Errorf("line %d: %.40q is already set on line %d", s.Line, s.Name, first)
		}
		lines[s.Name] = s.Line
		if passwordKey.MatchString(s.Name) {
			return nil, fmt.Errorf("line %d: %w", s.Line, errPassword)
		}
		if s.Values, err = values(root.Content[i+1]); err != nil {
			return nil, err
		}
		if err := f.add(s); err != nil {
			return nil, err
		}
	}
	if len(f.Nodes) == 0 {
		return nil, fmt.Errorf("line %d: the file lists no nodes, as in nodes: [10.0.0.1:6379]", max(lines["nodes"], 1))
	}
	return f, nil
}

var (
	passwordKey = regexp.MustCompile(`(?i)^(from-)?(a|auth|pwd|(require)?pass(word|wd)?)$`)
	errPassword = errors.New("a context cannot hold a password; name a file that holds it with pass-file")
	idPrefix    = regexp.MustCompile(`^[0-9a-fA-F]{1,40}$`)
	hostOrNode  = regexp.MustCompile(`^[\w.:%@\[\]-]+$`)
)

func onlyMapping(content string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(content))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{}, nil
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("it is not valid YAML: %s", syntaxProblem(err))
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts, but a context describes one cluster", document.Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: it is not of the form KEY: VALUE", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}

// The library names no line for a problem on the first, nor for one with the encoding or an anchor.
var notOnFirstLine = regexp.MustCompile(`^line |UTF|Unicode|control char|anchor`)

func syntaxProblem(err error) string {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if notOnFirstLine.MatchString(problem) {
		return problem
	}
	return "line 1: " + problem
}

func (f *File) add(s Setting) error {
	add, isOwn := map[string]func(string) error{"nodes": f.addNodes, "zones": f.addZone, "weights": f.addWeight}[s.Name]
	if !isOwn {
		f.Settings = append(f.Settings, s)
		return nil
	}
	for _, v := range s.Values {
		if err := add(v.Text); err != nil {
			return fmt.Errorf("line %d: %s: %w", v.Line, s.Name, err)
		}
	}
	return nil
}

func (f *File) addNodes(joined string) error {
	for node := range strings.SplitSeq(joined, ",") {
		seed, err := topology.ParseSeed(node)
		if err != nil {
			return err
		}
		if earlier, twice := f.seen[seed.Addr]; twice {
			return fmt.Errorf("%s is listed twice", earlier)
		}
		node = strings.TrimSpace(node)
		f.Nodes, f.seen[seed.Addr] = append(f.Nodes, node), node
	}
	return nil
}

func (f *File) addZone(pair string) error {
	name, zone, _ := strings.Cut(pair, "=")
	if !hostOrNode.MatchString(name) || zone == "" || strings.ContainsAny(zone, ",=") {
		return fmt.Errorf("%.80q does not give one host or node one zone", pair)
	}
	name = placement.ZoneKey(name)
	if _, twice := f.Zones[name]; twice {
		return fmt.Errorf("%s is listed twice", name)
	}
	f.Zones[name] = zone
	return nil
}

func (f *File) addWeight(pair string) error {
	name, number, _ := strings.Cut(pair, "=")
	if _, err := topology.ParseSeed(name); (err != nil && !idPrefix.MatchString(name)) || !hostOrNode.MatchString(name) {
		return fmt.Errorf("%.80q is neither host:port nor a node id", name)
	}
	weight, ok := placement.ParseWeight(number)
	if !ok {
		return fmt.Errorf("%.40q is not a number of 0 or more, such as 1.5", number)
	}
	if _, twice := f.Weights[name]; twice {
		return fmt.Errorf("%s is listed twice", name)
	}
	f.Weights[name] = weight
	return nil
}
