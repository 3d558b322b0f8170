package plans

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
)

// template is text that may hold the agent's variables.
type template string

func (t *template) decode(l *loader, n *node) {
	if l.expect(n, scalar, "text") {
		*t = template(l.fill(n, n.text, true))
	}
}

// command is a list of words, or a string that is split into words as a shell would.
type command []string

var (
	shellOperator = regexp.MustCompile(`^(\|\|?|&&?|;|[12&]?>>?(&[12]|/\S*)?|<)$`)
	assignment    = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

func (c *command) decode(l *loader, n *node) {
	words := n.items
	if n.kind != list {
		if !l.expect(n, scalar, "a command, as text or a list") {
			return
		}
		words = l.splitWords(n)
	}
	for _, word := range words {
		// A variable that holds a list stands for several words.
		word = l.resolve(word)
		parts := []*node{word}
		if word.kind == list {
			parts = word.items
		}
		for _, part := range parts {
			var filled template
			l.decode(part, &filled)
			*c = append(*c, string(filled))
			l.faulty[n] = l.faulty[n] || l.faulty[part]
		}
	}
	switch {
	case l.faulty[n]:
	case len(*c) == 0 || (*c)[0] == "":
		l.faultAt(n, "the command is empty")
	case assignment.MatchString((*c)[0]):
		l.faultAt(n, "no shell runs this command; move %s to env", (*c)[0])
	}
}

func (l *loader) splitWords(n *node) []*node {
	split, err := shellquote.Split(n.text)
	if err != nil {
		l.faultAt(n, "cannot split the command into words: %v", err)
		return nil
	}
	var words []*node
	for _, word := range split {
		if shellOperator.MatchString(word) && slices.Contains(strings.Fields(n.text), word) {
			l.faultAt(n, "no shell runs this command, so %q would be an argument; use [sh, -c, \"…\"]", word)
		}
		words = append(words, &node{kind: scalar, line: n.line, column: n.column, text: word})
	}
	return words
}

// several is one value or a list of them.
type several[T any] []T

func (s *several[T]) decode(l *loader, n *node) {
	items := []*node{n}
	if n.kind == list {
		items = n.items
	}
	*s = make([]T, len(items))
	for i, item := range items {
		l.decode(item, &(*s)[i])
	}
}

type duration time.Duration

func parseDuration(s string) (time.Duration, bool) {
	parsed, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	return parsed, err == nil && parsed >= time.Microsecond
}

func (d *duration) decode(l *loader, n *node) {
	l.parseScalar(n, "a positive duration with its unit, such as 500ms or 15m", func(s string) bool {
		parsed, ok := parseDuration(s)
		*d = duration(parsed)
		return ok
	})
}

func (d duration) microseconds() int64 { return time.Duration(d).Microseconds() }

// percent needs its sign, because a bare 0.5 could be half or half of one percent.
type percent float64

func parsePercent(s string) (float64, bool) {
	digits, signed := strings.CutSuffix(s, "%")
	value, ok := parseNumber(digits)
	return value, ok && signed
}

func (p *percent) decode(l *loader, n *node) {
	l.parseScalar(n, "a percentage with its sign, such as 3%", func(s string) bool {
		value, ok := parsePercent(s)
		*p = percent(value)
		return ok
	})
}

// quantity is an absolute limit: a number, a duration or a percentage.
type quantity struct {
	value float64
	// unit is "s", "share", or empty for a bare number.
	unit string
}

func (q *quantity) decode(l *loader, n *node) {
	l.parseScalar(n, "a number, a duration or a percentage", func(s string) (ok bool) {
		if value, isPercent := parsePercent(s); isPercent {
			*q = quantity{value / 100, "share"}
			return true
		}
		if value, isDuration := parseDuration(s); isDuration {
			*q = quantity{value.Seconds(), "s"}
			return true
		}
		q.value, ok = parseNumber(s)
		return ok
	})
}

// requestCount is a plain count or {per_stream: N}.
type requestCount struct {
	PerStream int `json:"per_stream"`
	total     int
}

func (c *requestCount) decode(l *loader, n *node) {
	if n.kind == mapping {
		l.decodeStruct(n, reflect.ValueOf(c).Elem())
		if !l.given(&c.PerStream) {
			l.lacks(c, "expected a count or {per_stream: N}")
		}
		return
	}
	l.decode(n, &c.total)
}

// blockCount is a plain count or {min: N, max: M}.
type blockCount struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

func (c *blockCount) decode(l *loader, n *node) {
	if n.kind == mapping {
		l.decodeStruct(n, reflect.ValueOf(c).Elem())
		if !l.given(&c.Min) || !l.given(&c.Max) {
			l.lacks(c, "blocks needs both min and max")
		}
		return
	}
	l.decode(n, &c.Min)
	c.Max = c.Min
}

// object is a mapping whose content is someone else's to judge.
type object map[string]json.RawMessage

func (o *object) decode(l *loader, n *node) {
	if !l.expect(n, mapping, "a mapping") {
		return
	}
	*o = object{}
	for i, key := range n.keys {
		(*o)[key.text] = l.toJSON(n.items[i], 0)
	}
}

// over returns base with the entries of o on top.
func (o object) over(base object) object {
	return object(jsonobject.Merge(jsonobject.Object(base), jsonobject.Object(o)))
}

func (o object) json() string {
	encoded, _ := json.Marshal(o.over(nil))
	return string(encoded)
}

// anything is a value of any shape.
type anything json.RawMessage

func (a *anything) decode(l *loader, n *node) { *a = anything(l.toJSON(n, 0)) }

// label spells a value as part of a lane's name.
func (a anything) label() string {
	if unquoted, err := strconv.Unquote(string(a)); err == nil {
		return unquoted
	}
	return string(a)
}

// declarations is the vars mapping, which is read before anything else.
type declarations map[string]anything

func (*declarations) decode(l *loader, n *node) { l.expect(n, mapping, "a mapping") }
