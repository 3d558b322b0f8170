package decoder

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Kind is the shape of a node.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

// Node is a YAML value with its place in the file, and with anchors and merges resolved.
type Node struct {
	Kind         Kind
	Line, Column int
	// Text is a scalar as it was written, so that 0.10 in a command stays 0.10.
	Text string
	// Keys holds a mapping's keys in the order written. Items holds their values, or a list's items.
	Keys  []*Node
	Items []*Node

	quoted   bool
	keyIndex map[string]int
}

func startOfFile() *Node { return &Node{Line: 1, Column: 1} }

// Key returns a mapping's key, or nil.
func (n *Node) Key(name string) *Node {
	if i, ok := n.keyIndex[name]; ok {
		return n.Keys[i]
	}
	return nil
}

// Get returns the value of a mapping's key, or nil.
func (n *Node) Get(name string) *Node {
	if i, ok := n.keyIndex[name]; ok {
		return n.Items[i]
	}
	return nil
}

// OneOrMore returns a list's items, or else the node itself.
func (n *Node) OneOrMore() []*Node {
	if n.Kind == List {
		return n.Items
	}
	return []*Node{n}
}

// ScalarHere makes a scalar with the node's place in the file.
func (n *Node) ScalarHere(s string) *Node {
	return &Node{Kind: Scalar, Line: n.Line, Column: n.Column, Text: s}
}

func (n *Node) addEntry(key, value *Node) {
	if n.keyIndex == nil {
		n.keyIndex = map[string]int{}
	}
	n.keyIndex[key.Text] = len(n.Keys)
	n.Keys = append(n.Keys, key)
	n.Items = append(n.Items, value)
}

func (n *Node) describe() string {
	switch n.Kind {
	case Scalar:
		return strconv.Quote(text.Clip(n.Text, 60))
	case List:
		return "a list"
	case Mapping:
		return "a mapping"
	default:
		return "nothing"
	}
}

var yamlNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?$`)

// scalarJSON gives a scalar the type that it has in YAML.
func scalarJSON(s string, quoted bool) json.RawMessage {
	if quoted {
		return jsonString(s)
	}
	if word := strings.ToLower(s); word == "true" || word == "false" {
		return json.RawMessage(word)
	}
	value, err := strconv.ParseFloat(s, 64)
	switch {
	case err != nil || !yamlNumber.MatchString(s):
		return jsonString(s)
	case json.Valid([]byte(s)):
		return json.RawMessage(s)
	default:
		return strconv.AppendFloat(nil, value, 'g', -1, 64)
	}
}

func jsonString(s string) json.RawMessage {
	encoded, _ := json.Marshal(s) // Every string has an encoding.
	return encoded
}
