package decoder

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/orchestrator/orchestrator/internal/text"
)

// With returns a copy of a mapping in which a key has the value.
func (n *Node) With(key string, value *Node) *Node {
	changed := &Node{Kind: Mapping}
	for i, other := range n.Keys {
		changed.addEntry(other, n.Items[i])
	}
	if i, has := changed.keyIndex[key]; has {
		changed.Items[i] = value
	} else {
		changed.addEntry(&Node{Kind: Scalar, Text: key}, value)
	}
	return changed
}

// WithTexts returns the value with each scalar's text changed. Where nothing changes, it returns the same nodes.
func (n *Node) WithTexts(change func(string) string) *Node {
	return n.withTexts(change, map[*Node]*Node{})
}

func (n *Node) withTexts(change func(string) string, done map[*Node]*Node) *Node {
	if done[n] == nil {
		changed := *n
		changed.Text = change(n.Text)
		changed.Items = nil
		for _, item := range n.Items {
			changed.Items = append(changed.Items, item.withTexts(change, done))
		}
		done[n] = &changed
		if changed.Text == n.Text && slices.Equal(changed.Items, n.Items) {
			done[n] = n
		}
	}
	return done[n]
}

// Edit returns a plan's text with other values and comments. The top-level keys whose values are the same nodes stay as
// they were written, unless they share anchors or lines with those that changed. A text that this build
// cannot parse is all taken for a comment, so that a stored plan is never lost.
func Edit(saved []byte, values func(d *Decoder, root *Node) *Node, comment func(string) string) []byte {
	d := New()
	root := d.Parse(saved)
	if root == nil || root.Kind != Mapping {
		return []byte(comment(string(saved)))
	}
	// Parse has read it once.
	decoded, _ := io.ReadAll(text.Decode(bytes.NewReader(saved)))
	source := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	wanted := values(d, root)
	edited := withComments(splice(source, root, wanted), comment)
	anew := written(&Node{
		Kind: Mapping, Keys: inPlace(wanted.Keys, len(root.Keys)), Items: inPlace(wanted.Items, len(root.Keys)),
	})
	check := New()
	if got := check.Parse([]byte(edited)); check.Failed() || written(got) != anew {
		return []byte(anew)
	}
	return []byte(edited)
}

// inPlace moves the new nodes, which follow the old ones, to where splice puts them.
func inPlace(nodes []*Node, old int) []*Node {
	first := min(1, old)
	return slices.Concat(nodes[:first], nodes[old:], nodes[first:old])
}

// splice writes the changed keys over their old lines, and the new ones after the first key.
func splice(source string, old, wanted *Node) string {
	lines := strings.SplitAfter(strings.TrimSuffix(source, "\n")+"\n", "\n")
	for i, key := range old.Keys {
		first, end := min(key.Line, len(lines))-1, len(lines)
		if i+1 < len(old.Keys) {
			end = min(max(first+1, old.Keys[i+1].Line-1), end)
		}
		for end > first+1 && betweenKeys.MatchString(lines[end-1]) {
			end--
		}
		if wanted.Items[i] != old.Items[i] {
			clear(lines[first:end])
			lines[first] = written(&Node{Kind: Mapping, Keys: wanted.Keys[i : i+1], Items: wanted.Items[i : i+1]})
		}
		if added := len(old.Keys); i == 0 && len(wanted.Keys) > added {
			lines[end-1] += written(&Node{Kind: Mapping, Keys: wanted.Keys[added:], Items: wanted.Items[added:]})
		}
	}
	return strings.Join(lines, "")
}

var betweenKeys = regexp.MustCompile(`^(#|\s*$)`)

func withComments(source string, change func(string) string) string {
	var replacements []string
	for _, t := range lexer.Tokenize(source) {
		if t.Type == token.CommentType && change(t.Value) != t.Value {
			replacements = append(replacements, "#"+t.Value, "#"+change(t.Value))
		}
	}
	return strings.NewReplacer(replacements...).Replace(source)
}

// writer spells nodes as YAML. A node that aliases share is written once, since they can multiply it without end.
type writer struct {
	strings.Builder
	uses, anchors map[*Node]int
}

func written(mapping *Node) string {
	w := &writer{uses: map[*Node]int{}, anchors: map[*Node]int{}}
	w.count(mapping)
	w.items(mapping, "", "")
	return w.String()
}

func (w *writer) count(n *Node) {
	w.uses[n]++
	if w.uses[n] == 1 {
		for _, item := range n.Items {
			w.count(item)
		}
	}
}

// items writes a mapping or a list. Its first line may have been begun by a dash.
func (w *writer) items(n *Node, firstIndent, indent string) {
	for i, item := range n.Items {
		w.WriteString(firstIndent)
		firstIndent = indent
		if n.Kind == Mapping {
			w.WriteString(leafText(n.Keys[i]) + ":")
		} else {
			w.WriteString("-")
		}
		w.value(item, n.Kind == List, indent+"  ")
	}
}

func (w *writer) value(n *Node, afterDash bool, indent string) {
	if number := w.anchors[n]; number > 0 {
		fmt.Fprintf(w, " *shared%d\n", number)
		return
	}
	if w.uses[n] > 1 {
		w.anchors[n] = len(w.anchors) + 1
		fmt.Fprintf(w, " &shared%d", w.anchors[n])
	}
	switch {
	case len(n.Items) == 0:
		w.WriteString(" " + leafText(n) + "\n")
	case afterDash && n.Kind == Mapping && w.anchors[n] == 0:
		w.items(n, " ", indent)
	default:
		w.items(n, "\n"+indent, indent)
	}
}

var (
	// Every number, truth value and text that its variables could make one is among these.
	plainScalar = regexp.MustCompile(`^-?[\w$./+][\w${}./+%=-]*$`)
	emptyValues = map[Kind]string{Null: "null", List: "[]", Mapping: "{}"}
)

// leafText writes a value that has no items.
func leafText(n *Node) string {
	isPlain := !n.quoted && plainScalar.MatchString(n.Text) && !strings.EqualFold(n.Text, "null")
	if isPlain {
		return n.Text
	}
	return cmp.Or(emptyValues[n.Kind], fmt.Sprintf("%q", n.Text))
}

// FromJSON reads a valid document, which is YAML too.
func FromJSON(document []byte) *Node { return New().parseYAML(string(document)) }
