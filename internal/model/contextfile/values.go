package contextfile

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ctl/ctl/internal/model/text"
)

// values flattens a scalar, a list or a mapping. It keeps the text, so that YAML's guess at a type
// cannot turn the zone "no" or the id "12e4" into something else.
func values(n *yaml.Node) (list []Value, err error) {
	if n.Alias != nil {
		n = n.Alias
	}
	items, isMapping := n.Content, n.Kind == yaml.MappingNode
	if n.Kind == yaml.ScalarNode && !isEmpty(n) {
		items = []*yaml.Node{n}
	}
	for i, item := range items {
		v, err := scalar(item)
		if err != nil {
			return nil, err
		}
		if isMapping && i%2 == 1 {
			list[len(list)-1].Text += "=" + v.Text
		} else {
			list = append(list, v)
		}
	}
	return list, nil
}

func scalar(n *yaml.Node) (Value, error) {
	line := n.Line
	if n.Alias != nil {
		n = n.Alias
	}
	v := Value{strings.TrimSpace(n.Value), line}
	switch {
	case n.Kind != yaml.ScalarNode:
		return v, fmt.Errorf("line %d: a list or a mapping stands where one value should", line)
	case isEmpty(n) || v.Text == "":
		return v, fmt.Errorf("line %d: a value is missing", line)
	case len(text.URLPasswords(v.Text)) > 0:
		return v, fmt.Errorf("line %d: %w", line, errPassword)
	case strings.ContainsAny(v.Text, "“”‘’"):
		return v, fmt.Errorf("line %d: it has typographic quotes, where YAML needs straight ones", line)
	}
	return v, nil
}

func isEmpty(n *yaml.Node) bool { return n.ShortTag() == "!!null" }
