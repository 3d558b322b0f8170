package decoder

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Parse reads a file as an editor saved it. It returns nil after a fault that leaves nothing to decode.
func (d *Decoder) Parse(saved []byte) *Node {
	if len(saved) > MaxBytes {
		d.FaultInFile("the plan is larger than the limit of %d MiB", MaxBytes>>20)
		return nil
	}
	decoded, err := io.ReadAll(text.Decode(bytes.NewReader(saved)))
	if err != nil {
		d.FaultInFile("%v; save the plan as UTF-8", err)
		return nil
	}
	for i, line := range bytes.Split(decoded, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			d.FaultAt(&Node{Line: i + 1, Column: 1}, "this line is not UTF-8 text; save the plan as UTF-8")
			return nil
		}
	}
	root := d.parseYAML(strings.ReplaceAll(string(decoded), "\r\n", "\n"))
	if root != nil && root.Kind == Null {
		d.FaultInFile("the plan is empty")
		return nil
	}
	return root
}

func (d *Decoder) parseYAML(source string) *Node {
	tokens := lexer.Tokenize(source)
	d.checkTokens(tokens)
	if d.Failed() {
		return nil
	}
	tree, err := parseInParts(tokens)
	if err != nil {
		d.faultOfSyntax(err)
		return nil
	}
	c := converter{Decoder: d, tree: tree, anchors: map[string]*Node{}}
	root := startOfFile()
	for _, document := range tree.documents {
		switch {
		case document.Body == nil, document.Body.Type() == ast.DirectiveType:
		case root.Kind != Null:
			d.FaultAt(nodeAt(document.Body.GetToken()), "a plan file holds one YAML document")
		default:
			root = c.convert(document.Body)
		}
	}
	return root
}

func (d *Decoder) faultOfSyntax(err error) {
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		d.FaultAt(nodeAt(syntax.GetToken()), "not valid YAML: %s", syntax.GetMessage())
		return
	}
	d.FaultInFile("not valid YAML: %v", err)
}

// checkTokens refuses what the parser would misread or take long over.
func (d *Decoder) checkTokens(tokens token.Tokens) {
	openBrackets := 0
	dashesOnLine := map[int]int{}
	for _, t := range tokens {
		openBrackets += bracketsOpened(t)
		if t.Type == token.SequenceEntryType {
			dashesOnLine[t.Position.Line]++
		}
		if openBrackets > 0 && startsBareVariable(t) {
			d.FaultAt(nodeAt(t), `inside [ ] or { }, YAML needs quotes around a variable: "${name}"`)
		}
		if hasNoBreakSpaceAsSyntax(t) {
			d.FaultAt(nodeAt(t), "here is a no-break space (U+00A0), as web pages have; YAML needs a plain space")
		}
		if openBrackets > maxDepth || dashesOnLine[t.Position.Line] > maxDepth {
			d.faultOfDepth(nodeAt(t))
			return
		}
	}
}

// bracketsOpened is 1 for [ and {, and -1 for ] and }.
func bracketsOpened(t *token.Token) int {
	switch t.Type {
	case token.MappingStartType, token.SequenceStartType:
		return 1
	case token.MappingEndType, token.SequenceEndType:
		return -1
	default:
		return 0
	}
}

// startsBareVariable reports whether YAML has cut a text short at one of a variable's braces.
func startsBareVariable(t *token.Token) bool {
	cutAtOpening := strings.HasSuffix(t.Value, "$") && t.NextType() == token.MappingStartType
	cutAtClosing := strings.Contains(t.Value, "${") && !strings.Contains(t.Value, "}")
	return t.Type == token.StringType && (cutAtOpening || cutAtClosing)
}

var noBreakSpaceInKey = regexp.MustCompile(`^(\x{a0}|-\x{a0}|[\w-]+:\x{a0})`)

// hasNoBreakSpaceAsSyntax finds a key or an indent that YAML would take for text. A value may hold such spaces.
func hasNoBreakSpaceAsSyntax(t *token.Token) bool {
	if t.Type != token.StringType || !noBreakSpaceInKey.MatchString(t.Value) {
		return false
	}
	switch t.PreviousType() {
	case token.LiteralType, token.FoldedType:
		return false
	case token.MappingValueType:
		return t.Prev.Position.Line != t.Position.Line || strings.HasPrefix(t.Value, "\u00a0")
	default:
		return true
	}
}

func nodeAt(t *token.Token) *Node {
	return &Node{Line: t.Position.Line, Column: t.Position.Column}
}

// converter turns the parser's tree into nodes.
type converter struct {
	*Decoder
	tree    *syntaxTree
	anchors map[string]*Node
}

func (c converter) convert(source ast.Node) *Node {
	n := nodeAt(source.GetToken())
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = c.convert(source.Value)
		c.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := source.Value.GetToken().Value
		if target := c.anchors[name]; target != nil {
			return target
		}
		c.FaultAt(n, "no anchor &%s comes before this", name)
	case *ast.TagNode:
		n = c.convert(source.Value)
		if source.Start.Value == "!!str" {
			n.quoted = true
		}
	case *ast.LiteralNode:
		n = n.ScalarHere(source.Value.Value)
		n.quoted = true
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range source.Values {
			n.Items = append(n.Items, c.convert(item))
		}
	case *ast.MappingNode:
		n.Kind = Mapping
		c.convertEntries(n, source)
	case ast.ScalarNode:
		t := source.GetToken()
		n = n.ScalarHere(t.Value)
		n.quoted = t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	default:
		c.FaultAt(n, "a plan cannot use this kind of YAML")
	}
	return n
}

func (c converter) convertEntries(n *Node, source *ast.MappingNode) {
	var merged []*Node
	for i, entry := range c.tree.appendEntries(nil, source) {
		key := c.convert(entry.Key)
		value := c.convert(entry.Value)
		if i == 0 && !source.IsFlowStyle {
			n.Line, n.Column = key.Line, key.Column
		}
		switch {
		case entry.Key.IsMergeKey():
			merged = append(merged, value.OneOrMore()...)
		case n.Key(key.Text) != nil:
			c.FaultAt(key, "duplicate key %q", key.Text)
		default:
			n.addEntry(key, value)
		}
	}
	for _, base := range merged {
		c.merge(n, base)
	}
}

// merge adds the entries of base that a mapping lacks.
func (c converter) merge(n, base *Node) {
	for i, key := range base.Keys {
		if !c.spend(key) {
			return
		}
		if n.Key(key.Text) == nil {
			n.addEntry(key, base.Items[i])
		}
	}
}
