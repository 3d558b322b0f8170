package plans

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

// decoder is a type with a spelling of its own.
type decoder interface{ decode(*loader, *node) }

// decode fills in what target points to. Unlike a YAML library's, it carries on after a fault and remembers where
// each value came from.
func (l *loader) decode(n *node, target any) {
	n = l.resolve(n)
	if !l.spend(n) {
		return
	}
	value := reflect.ValueOf(target).Elem()
	if n.kind == null && (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) {
		return
	}
	l.origins[target] = n
	if custom, ok := target.(decoder); ok {
		custom.decode(l, n)
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		l.decodeStruct(n, value)
	case reflect.Slice:
		if l.expect(n, list, "a list") {
			value.Set(reflect.MakeSlice(value.Type(), len(n.items), len(n.items)))
			for i, item := range n.items {
				l.decode(item, value.Index(i).Addr().Interface())
			}
		}
	case reflect.Map:
		if l.expect(n, mapping, "a mapping") {
			value.Set(reflect.MakeMap(value.Type()))
			for i, key := range n.keys {
				item := reflect.New(value.Type().Elem())
				l.decode(n.items[i], item.Interface())
				value.SetMapIndex(reflect.ValueOf(key.text), item.Elem())
			}
		}
	default:
		l.decodeScalar(n, value)
	}
}

func (l *loader) decodeStruct(n *node, value reflect.Value) {
	if !l.expect(n, mapping, "a mapping") {
		return
	}
	var names []string
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name := field.Tag.Get("json"); name != "" {
			names = append(names, name)
			fields[name] = field
		}
	}
	for i, key := range n.keys {
		if field, ok := fields[key.text]; ok {
			target := value.FieldByIndex(field.Index).Addr().Interface()
			l.decode(n.items[i], target)
			l.checkChoice(target, key.text, field.Tag.Get("enum"))
		} else {
			l.faultAt(key, "unknown key %q%s", text.Clip(key.text, 60), text.Suggest(key.text, names))
		}
	}
}

func (l *loader) checkChoice(target any, key, enum string) {
	if enum == "" {
		return
	}
	switch target := target.(type) {
	case *string:
		if choices := strings.Split(enum, ","); !slices.Contains(choices, *target) {
			l.fault(target, "unknown %s %q%s", key, text.Clip(*target, 60), text.Suggest(*target, choices))
			*target = ""
		}
	case *several[string]:
		for i := range *target {
			l.checkChoice(&(*target)[i], key, enum)
		}
	}
}

func (l *loader) decodeScalar(n *node, value reflect.Value) {
	switch value.Kind() {
	case reflect.Bool:
		l.parseScalar(n, "true or false", func(s string) bool {
			value.SetBool(strings.EqualFold(s, "true"))
			return value.Bool() || strings.EqualFold(s, "false")
		})
	case reflect.Int:
		l.parseScalar(n, "a whole number", func(s string) bool {
			parsed, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
			value.SetInt(parsed)
			return err == nil
		})
	case reflect.Float64:
		l.parseScalar(n, "a number", func(s string) bool {
			parsed, ok := parseNumber(s)
			value.SetFloat(parsed)
			return ok
		})
	default:
		if l.expect(n, scalar, "text") {
			value.SetString(l.fill(n, n.text, false))
		}
	}
}

func (l *loader) parseScalar(n *node, wanted string, parse func(string) bool) {
	if !l.expect(n, scalar, wanted) {
		return
	}
	if s := strings.TrimSpace(l.fill(n, n.text, false)); !l.faulty[n] && !parse(s) {
		l.faultAt(n, "expected %s, found %q", wanted, text.Clip(s, 60))
	}
}

func parseNumber(s string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, false
	}
	return value, true
}

func (l *loader) expect(n *node, k kind, wanted string) bool {
	if n.kind == k {
		return true
	}
	// An unknown variable is the better explanation.
	if l.fill(n, n.text, false); !l.faulty[n] {
		l.faultAt(n, "expected %s, found %s", wanted, n.describe())
	}
	return false
}

// toJSON converts a value of any shape, with its variables filled in.
func (l *loader) toJSON(n *node, depth int) json.RawMessage {
	n = l.resolve(n)
	if depth > maxDepth {
		l.faultAt(n, "values nest deeper than the limit of %d", maxDepth)
	}
	if n.kind == null || depth > maxDepth || !l.spend(n) {
		return json.RawMessage("null")
	}
	if n.kind == scalar {
		filled := *n
		filled.text = l.fill(n, n.text, false)
		return filled.json()
	}
	// Keys keep their order: in a JSON Schema for guided decoding, it sets the order of the answer.
	parts := make([]string, len(n.items))
	for i, item := range n.items {
		parts[i] = string(l.toJSON(item, depth+1))
		if n.kind == mapping {
			key, _ := json.Marshal(n.keys[i].text)
			parts[i] = string(key) + ":" + parts[i]
		}
	}
	if n.kind == mapping {
		return json.RawMessage("{" + strings.Join(parts, ",") + "}")
	}
	return json.RawMessage("[" + strings.Join(parts, ",") + "]")
}
