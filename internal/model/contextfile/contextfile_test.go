package contextfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestSpellingsOfOneFile(t *testing.T) {
	const want = "[a:1 [::1]:2] map[::1:2:1.10 a:no] map[12e4:0 a:1:1.5] map [a=b]"
	for name, content := range map[string]string{
		"flow":  "nodes: [a:1, '[::1]:2']\nzones: {a: no, '[::1]:2': 1.10}\nweights: {\"a:1\": 1.5, 12e4: 0}\nmap: {a: b}",
		"block": "---\r\nnodes:\r\n- a:1 # one\r\n- '[::1]:2'\r\nzones:\r\n  a: no\r\n  ::1:2: 1.10\r\nweights:\r\n  a:1: 1.5\r\n  12e4: 0\r\nmap:\r\n  a: b\r\n---\r\n",
		"flags": "nodes: a:1, [::1]:2\nzone: [a=no, '[::1]:2=1.10']\nweight: [a:1=1.5, 12e4=0]\nmap: a=b",
	} {
		f, err := Parse(content, strings.Clone)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		s := f.Settings[0]
		if got := fmt.Sprintf("%v %v %v %s [%s]", f.Nodes, f.Zones, f.Weights, s.Name, s.Values[0].Text); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	const nodes = "nodes: [a:1]\n"
	for content, want := range map[string]string{
		"":                                        "line 1: the file lists no nodes",
		"```yaml":                                 "line 1: found character",
		"- a:1":                                   "line 1: it is not of the form",
		"nodes:\n- a:1\n- b":                      "line 3: nodes:",
		"nodes:\n- a:1\n- redis://a:1":            "line 3: nodes: a:1 is listed twice",
		"nodes:\n- redis://u:hunter2@a:1":         "line 2: a context cannot hold a password",
		nodes + "password: hunter2":               "line 2: a context cannot hold a password",
		nodes + "proxy: socks5://u:hunter2@a:1":   "line 2: a context cannot hold a password",
		nodes + "user: a\nuser: b":                "line 3: \"user\" is already set on line 2",
		nodes + "---\n" + nodes:                   "line 2: a second document",
		nodes + "zones:\n  a: x\n  a: y":          "line 4: zones: a is listed twice",
		nodes + "zones:\n  a:":                    "line 3: a value is missing",
		nodes + "zones:\n  x: [a, b]":             "line 3: a list or a mapping",
		nodes + "weights: {a:1: 1,5}":             "line 2: a value is missing",
		nodes + "weights: {a:1: -1}":              "line 2: weights: \"-1\" is not a number",
		nodes + "weights: {10.0.0.1: 2}":          "line 2: weights: \"10.0.0.1\" is neither",
		nodes + "user: “ops”":                     "line 2: it has typographic quotes",
		nodes + "user: ops\nzones:\n\ta: b\nx: y": "line 4",
	} {
		if _, err := Parse(content, strings.Clone); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}
