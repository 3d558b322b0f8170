package plans

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/orchestrator/orchestrator/internal/text"
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// node is a YAML value with its place in the file, and with anchors and merges resolved.
type node struct {
	kind         kind
	line, column int
	// text is a scalar as it was written, so that 0.10 in a command stays 0.10.
	text   string
	quoted bool
	keys   []*node
	items  []*node
}

var startOfFile = node{line: 1, column: 1}

func (n *node) get(key string) *node {
	if i := slices.IndexFunc(n.keys, func(k *node) bool { return k.text == key }); i >= 0 {
		return n.items[i]
	}
	return nil
}

func (n *node) describe() string {
	return [...]string{null: "nothing", scalar: strconv.Quote(text.Clip(n.text, 60)), list: "a list", mapping: "a mapping"}[n.kind]
}

var number = regexp.MustCompile(`^-?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?$`)

// json gives a scalar the type that it has in YAML.
func (n *node) json() json.RawMessage {
	if !n.quoted {
		if word := strings.ToLower(n.text); word == "true" || word == "false" {
			return json.RawMessage(word)
		}
		if value, err := strconv.ParseFloat(n.text, 64); err == nil && number.MatchString(n.text) {
			if json.Valid([]byte(n.text)) {
				return json.RawMessage(n.text)
			}
			return strconv.AppendFloat(nil, value, 'g', -1, 64)
		}
	}
	quoted, _ := json.Marshal(n.text)
	return quoted
}

func (l *loader) parse() *node {
	if len(l.plan.GetText()) > maxPlanBytes {
		l.faultAt(&startOfFile, "the plan is larger than the limit of %d MiB", maxPlanBytes>>20)
		return nil
	}
	decoded, _ := io.ReadAll(text.Decode(bytes.NewReader(l.plan.GetText())))
	for i, line := range bytes.Split(decoded, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			l.faultAt(&node{line: i + 1, column: 1}, "this line is not UTF-8 text; save the plan as UTF-8")
			return nil
		}
	}
	root := l.parseYAML(strings.ReplaceAll(string(decoded), "\r\n", "\n"))
	if root != nil && root.kind == null {
		l.faultAt(&startOfFile, "the plan is empty")
		return nil
	}
	return root
}

func (l *loader) parseYAML(source string) *node {
	tokens := lexer.Tokenize(source)
	if !l.checkTokens(tokens) {
		return nil
	}
	// Duplicate keys are reported with the other faults.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		at, message := &startOfFile, err.Error()
		if syntax := yaml.Error(nil); errors.As(err, &syntax) && syntax.GetToken() != nil {
			at, message = nodeAt(syntax.GetToken()), syntax.GetMessage()
		}
		l.faultAt(at, "not valid YAML: %s", message)
		return nil
	}
	root := &node{line: 1, column: 1}
	for _, document := range file.Docs {
		switch {
		case document.Body == nil, document.Body.Type() == ast.DirectiveType:
		case root.kind != null:
			l.faultAt(nodeAt(document.Body.GetToken()), "a plan file holds one YAML document")
		default:
			root = l.convert(document.Body, map[string]*node{})
		}
	}
	return root
}

// checkTokens refuses what the parser would misread or take long over.
func (l *loader) checkTokens(tokens token.Tokens) bool {
	depth, faults := 0, len(l.faults)
	for _, t := range tokens {
		switch t.Type {
		case token.MappingStartType, token.SequenceStartType:
			depth++
		case token.MappingEndType, token.SequenceEndType:
			depth--
		case token.StringType:
			opensBrace := strings.HasSuffix(t.Value, "$") && t.NextType() == token.MappingStartType
			if depth > 0 && (opensBrace || strings.Contains(t.Value, "${") && !strings.Contains(t.Value, "}")) {
				l.faultAt(nodeAt(t), `inside [ ] or { }, YAML needs quotes around a variable: "${name}"`)
			}
		default:
		}
		if depth > maxDepth {
			l.faultAt(nodeAt(t), "values nest deeper than the limit of %d", maxDepth)
			break
		}
	}
	return len(l.faults) == faults
}

func nodeAt(t *token.Token) *node {
	return &node{line: t.Position.Line, column: t.Position.Column}
}

func (l *loader) convert(source ast.Node, anchors map[string]*node) *node {
	n := nodeAt(source.GetToken())
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = l.convert(source.Value, anchors)
		anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := source.Value.GetToken().Value
		if target := anchors[name]; target != nil {
			return target
		}
		l.faultAt(n, "no anchor &%s comes before this", name)
	case *ast.TagNode:
		n = l.convert(source.Value, anchors)
		n.quoted = n.quoted || source.Start.Value == "!!str"
	case *ast.LiteralNode:
		n.kind, n.text, n.quoted = scalar, source.Value.Value, true
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range source.Values {
			n.items = append(n.items, l.convert(item, anchors))
		}
	case *ast.MappingNode:
		n.kind = mapping
		l.convertEntries(n, source, anchors)
	case ast.ScalarNode:
		t := source.GetToken()
		n.kind, n.text, n.quoted = scalar, t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	default:
		l.faultAt(n, "a plan cannot use this kind of YAML")
	}
	return n
}

func (l *loader) convertEntries(n *node, source *ast.MappingNode, anchors map[string]*node) {
	var merged []*node
	seen := map[string]bool{}
	for i, entry := range source.Values {
		key, value := l.convert(entry.Key, anchors), l.convert(entry.Value, anchors)
		if i == 0 && !source.IsFlowStyle {
			n.line, n.column = key.line, key.column
		}
		switch {
		case entry.Key.IsMergeKey() && value.kind == list:
			merged = append(merged, value.items...)
		case entry.Key.IsMergeKey():
			merged = append(merged, value)
		case seen[key.text]:
			l.faultAt(key, "duplicate key %q", key.text)
		default:
			seen[key.text] = true
			n.keys, n.items = append(n.keys, key), append(n.items, value)
		}
	}
	for _, base := range merged {
		for i, key := range base.keys {
			if l.spend(key) && !seen[key.text] {
				seen[key.text] = true
				n.keys, n.items = append(n.keys, key), append(n.items, base.items[i])
			}
		}
	}
}

// spend counts a value against the limits, which stop aliases and variables from multiplying without end.
func (l *loader) spend(n *node) bool {
	l.values++
	l.textBytes += len(n.text)
	if l.values > maxValues || l.textBytes > 8*maxScheduleBytes {
		l.faultAt(&startOfFile, "with aliases and variables filled in, the plan is past the limit of %d values or %d MiB",
			maxValues, 8*maxScheduleBytes>>20)
		return false
	}
	return true
}
