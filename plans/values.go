package plans

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

// The types below have a spelling of their own. Each says how it is decoded, and how editors should check it.

// template is text that may hold the agent's variables.
type template string

func (t *template) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if d.Expect(n, decoder.Scalar, "text") {
		*t = template(d.FillForAgent(n))
	}
	if vars.HasOpenList(string(*t)) {
		d.FaultAt(n, "a list of a role's processes has no closing brace; write it as ${each ROLE --flag {url}}")
	}
}

func (template) schema() *jsonschema.Schema { return anyScalar() }

// several is one value or a list of them.
type several[T any] []T

func (s *several[T]) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	items := n.OneOrMore()
	*s = make([]T, len(items))
	for i, item := range items {
		d.Decode(item, &(*s)[i])
	}
}

func (several[T]) schema() *jsonschema.Schema { return oneOrList(schemaOf(reflect.TypeFor[T]())) }

type duration time.Duration

func parseDuration(s string) (duration, bool) {
	parsed, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	return duration(parsed), err == nil && parsed >= time.Microsecond
}

func (t *duration) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	*t = decoder.ParseScalar(d, n, "a positive duration with its unit, such as 500ms or 15m", parseDuration)
}

func (duration) schema() *jsonschema.Schema {
	return orVariable(&jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+$`})
}

func (t duration) seconds() float64 { return time.Duration(t).Seconds() }

// percent needs its sign, because a bare 0.5 could be half or half of one percent.
type percent float64

func parsePercent(s string) (percent, bool) {
	digits, signed := strings.CutSuffix(s, "%")
	value, ok := decoder.ParseNumber(digits)
	return percent(value), ok && signed
}

func (p *percent) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	*p = decoder.ParseScalar(d, n, "a percentage with its sign, such as 3%", parsePercent)
}

func (percent) schema() *jsonschema.Schema {
	return orVariable(&jsonschema.Schema{Type: "string", Pattern: `%$`})
}

// The units of a quantity, as the table of metrics spells them.
const (
	unitNone    = ""
	unitSeconds = "s"
	unitShare   = "share"
)

// quantity is an absolute limit: a number, a duration or a percentage.
type quantity struct {
	value float64
	unit  string
}

func parseQuantity(s string) (quantity, bool) {
	if value, isPercent := parsePercent(s); isPercent {
		return quantity{value: float64(value) / 100, unit: unitShare}, true
	}
	if value, isDuration := parseDuration(s); isDuration {
		return quantity{value: value.seconds(), unit: unitSeconds}, true
	}
	value, ok := decoder.ParseNumber(s)
	return quantity{value: value, unit: unitNone}, ok
}

func (q *quantity) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	*q = decoder.ParseScalar(d, n, "a number, a duration or a percentage", parseQuantity)
}

func (quantity) schema() *jsonschema.Schema { return anyScalar() }

// requestCount is a plain count or {per_stream: N}.
type requestCount struct {
	PerStream int `json:"per_stream"`
	total     int
}

func (c *requestCount) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if n.Kind != decoder.Mapping {
		d.Decode(n, &c.total)
		return
	}
	d.DecodeFields(n, c)
	if !d.Given(&c.PerStream) {
		d.Lacks(c, "expected a count or {per_stream: N}")
	}
}

func (requestCount) schema() *jsonschema.Schema {
	return orVariable(ofType("integer"), countsOf("per_stream"))
}

func (c requestCount) forStreams(streams int) int { return c.total + streams*c.PerStream }

// blockCount is a plain count, or {min: N, max: M} with further reasons to stop early.
type blockCount struct {
	Min       int     `json:"min"`
	Max       int     `json:"max"`
	GiveUp    bool    `json:"give_up"`
	Precision percent `json:"precision"`
}

func (c *blockCount) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if n.Kind != decoder.Mapping {
		d.Decode(n, &c.Min)
		return
	}
	d.DecodeFields(n, c)
	if !d.Given(&c.Min) || !d.Given(&c.Max) {
		d.Lacks(c, "blocks needs both min and max")
	}
}

func (blockCount) schema() *jsonschema.Schema {
	rule := countsOf("min", "max")
	rule.Properties.Set("give_up", orVariable(ofType("boolean")))
	rule.Properties.Set("precision", percent(0).schema())
	return orVariable(ofType("integer"), rule)
}

// object is a mapping whose content is someone else's to judge.
type object map[string]json.RawMessage

func (o *object) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if !d.Expect(n, decoder.Mapping, "a mapping") {
		return
	}
	*o = object{}
	for i, key := range n.Keys {
		(*o)[key.Text] = d.JSON(n.Items[i])
	}
}

func (object) schema() *jsonschema.Schema { return orVariable(ofType("object")) }

// over returns base with the entries of o on top.
func (o object) over(base object) object {
	return object(jsonobject.Merge(jsonobject.Object(base), jsonobject.Object(o)))
}

func (o object) json() string {
	if o == nil {
		return "{}"
	}
	return string(jsonobject.Encode(o))
}

// anything is a value of any shape.
type anything json.RawMessage

func (a *anything) DecodeYAML(d *decoder.Decoder, n *decoder.Node) { *a = anything(d.JSON(n)) }

func (anything) schema() *jsonschema.Schema { return &jsonschema.Schema{} }

// label spells a value as part of a lane's name.
func (a anything) label() string {
	if unquoted, err := strconv.Unquote(string(a)); err == nil {
		return unquoted
	}
	return string(a)
}

// sweepSpec lists the values of each swept setting.
type sweepSpec map[string][]anything

func (sweepSpec) schema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", AdditionalProperties: orVariable(ofType("array"))}
}

// declarations is the vars mapping, which is read before anything else.
type declarations map[string]anything

func (*declarations) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	d.Expect(n, decoder.Mapping, "a mapping")
}

func (declarations) schema() *jsonschema.Schema { return orVariable(ofType("object")) }
