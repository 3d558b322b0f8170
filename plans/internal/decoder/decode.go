package decoder

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Custom is a type with a spelling of its own.
type Custom interface{ DecodeYAML(*Decoder, *Node) }

// Decode fills in what target points to.
func (d *Decoder) Decode(n *Node, target any) {
	n = d.Resolve(n)
	if !d.spend(n) {
		return
	}
	value := reflect.ValueOf(target).Elem()
	if n.Kind == Null && (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) {
		return
	}
	d.origins[target] = n
	if custom, ok := target.(Custom); ok {
		custom.DecodeYAML(d, n)
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		d.DecodeFields(n, target)
	case reflect.Slice:
		d.decodeList(n, value)
	case reflect.Map:
		d.decodeMap(n, value)
	default:
		d.decodeScalar(n, value)
	}
}

func (d *Decoder) decodeList(n *Node, value reflect.Value) {
	if !d.Expect(n, List, "a list") {
		return
	}
	value.Set(reflect.MakeSlice(value.Type(), len(n.Items), len(n.Items)))
	for i, item := range n.Items {
		d.Decode(item, value.Index(i).Addr().Interface())
	}
}

func (d *Decoder) decodeMap(n *Node, value reflect.Value) {
	if !d.Expect(n, Mapping, "a mapping") {
		return
	}
	value.Set(reflect.MakeMap(value.Type()))
	for i, key := range n.Keys {
		item := reflect.New(value.Type().Elem())
		d.Decode(n.Items[i], item.Interface())
		value.SetMapIndex(reflect.ValueOf(key.Text), item.Elem())
	}
}

// DecodeFields fills in a struct's tagged fields, whether or not it has a spelling of its own.
func (d *Decoder) DecodeFields(n *Node, target any) {
	if !d.Expect(n, Mapping, "a mapping") {
		return
	}
	value := reflect.ValueOf(target).Elem()
	var names []string
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name := field.Tag.Get("json"); name != "" {
			names = append(names, name)
			fields[name] = field
		}
	}
	for i, key := range n.Keys {
		field, known := fields[key.Text]
		if !known {
			d.FaultAt(key, "unknown key %q%s", text.Clip(key.Text, 60), d.Suggest(key.Text, names))
			continue
		}
		d.decodeField(n.Items[i], value.FieldByIndex(field.Index), field)
	}
}

// Choices lists the texts that a field may hold, from its enum tag or its type's Choices method. Nil allows any.
func Choices(field reflect.StructField) []string {
	if enum := field.Tag.Get("enum"); enum != "" {
		return strings.Split(enum, ",")
	}
	if listed, ok := reflect.Zero(field.Type).Interface().(interface{ Choices() []string }); ok {
		return listed.Choices()
	}
	return nil
}

func (d *Decoder) decodeField(n *Node, value reflect.Value, field reflect.StructField) {
	tag := field.Tag
	target := value.Addr().Interface()
	if tag.Get("decode") == "later" {
		d.origins[target] = n
		return
	}
	d.Decode(n, target)
	if choices := Choices(field); choices != nil {
		d.checkChoice(value, tag.Get("json"), choices)
	}
	if limits := tag.Get("range"); limits != "" {
		var low, high int
		if _, err := fmt.Sscanf(limits, "%d,%d", &low, &high); err != nil {
			panic(fmt.Sprintf("the tag %s: %v", tag, err))
		}
		d.CheckRange(target.(*int), tag.Get("json"), low, high)
	}
}

// Suggest is text.Suggest, but skips the search once no more faults are kept.
func (d *Decoder) Suggest(word string, choices []string) string {
	if len(d.faults) == maxFaults {
		return ""
	}
	return text.Suggest(word, choices)
}

func (d *Decoder) checkChoice(value reflect.Value, key string, choices []string) {
	if value.Kind() == reflect.Slice {
		for i := range value.Len() {
			d.checkChoice(value.Index(i), key, choices)
		}
		return
	}
	if chosen := value.String(); !slices.Contains(choices, chosen) {
		d.Fault(value.Addr().Interface(), "unknown %s %q%s", key, text.Clip(chosen, 60), d.Suggest(chosen, choices))
		value.SetString("")
	}
}

// CheckRange reports a number that is out of range, and replaces it by one that is safe to go on with.
func (d *Decoder) CheckRange(field *int, name string, low, high int) {
	if *field < low || *field > high {
		d.Fault(field, "%s must be from %d to %d", name, low, high)
		*field = low
	}
}

func (d *Decoder) decodeScalar(n *Node, value reflect.Value) {
	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(ParseScalar(d, n, "true or false", parseBool))
	case reflect.Int:
		value.SetInt(ParseScalar(d, n, "a whole number", parseInt))
	case reflect.Float64:
		value.SetFloat(ParseScalar(d, n, "a number", ParseNumber))
	default:
		if d.Expect(n, Scalar, "text") {
			value.SetString(d.Fill(n))
		}
	}
}

// ParseScalar parses a scalar with its variables filled in. After a fault, which says what was wanted, it returns zero.
func ParseScalar[T any](d *Decoder, n *Node, wanted string, parse func(string) (T, bool)) T {
	var zero T
	if !d.Expect(n, Scalar, wanted) {
		return zero
	}
	spelled := strings.TrimSpace(d.Fill(n))
	if d.faulty[n] {
		return zero
	}
	value, ok := parse(spelled)
	if !ok {
		d.FaultAt(n, "expected %s, found %q", wanted, text.Clip(spelled, 60))
		return zero
	}
	return value
}

func parseBool(s string) (value, ok bool) {
	value = strings.EqualFold(s, "true")
	return value, value || strings.EqualFold(s, "false")
}

func parseInt(s string) (int64, bool) {
	value, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
	return value, err == nil
}

// ParseNumber parses a finite number.
func ParseNumber(s string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, false
	}
	return value, true
}

// Expect reports whether a node is of a kind, and makes a fault that says what was wanted if it is not.
func (d *Decoder) Expect(n *Node, kind Kind, wanted string) bool {
	if n.Kind == kind {
		return true
	}
	// An unknown variable is the better explanation.
	d.Fill(n)
	if !d.faulty[n] {
		d.FaultAt(n, "expected %s, found %s", wanted, n.describe())
	}
	return false
}

// JSON converts a value of any shape, with its variables filled in. Keys keep their order: in a JSON Schema for guided
// decoding, it sets the order of the answer.
func (d *Decoder) JSON(n *Node) json.RawMessage { return d.appendJSON(nil, n, 0) }

func (d *Decoder) appendJSON(out []byte, n *Node, depth int) []byte {
	n = d.Resolve(n)
	if depth > maxDepth {
		d.faultOfDepth(n)
		return append(out, "null"...)
	}
	if n.Kind == Null || !d.spend(n) {
		return append(out, "null"...)
	}
	if n.Kind == Scalar {
		return append(out, scalarJSON(d.Fill(n), n.quoted)...)
	}
	opening, closing := "[", "]"
	if n.Kind == Mapping {
		opening, closing = "{", "}"
	}
	out = append(out, opening...)
	for i, item := range n.Items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Mapping {
			out = append(out, jsonString(n.Keys[i].Text)...)
			out = append(out, ':')
		}
		out = d.appendJSON(out, item, depth+1)
	}
	return append(out, closing...)
}
