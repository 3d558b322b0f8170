package benchfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// No benchmark measures past these, and the ratio of two figures within them cannot overflow.
const smallest, largest = 1e-9, 1e15

const mostRequests = 10_000_000

// object is a result, or a part of one. A key may be a dotted path. Reading a wrong field sets err.
type object struct {
	fields jsonobject.Object
	// path leads the keys in messages.
	path string
	// err is shared by all parts of a result.
	err   *error
	parts map[string]*object
}

func (o *object) raw(key string) json.RawMessage {
	if first, rest, isPath := strings.Cut(key, "."); isPath && o.fields[key] == nil {
		return o.part(first).raw(rest)
	}
	return o.fields[key]
}

// part is empty for a field that is no object.
func (o *object) part(key string) *object {
	if o.parts[key] == nil {
		if o.parts == nil {
			o.parts = map[string]*object{}
		}
		part := &object{path: o.path + key + ".", err: o.err}
		_ = json.Unmarshal(o.raw(key), &part.fields)
		o.parts[key] = part
	}
	return o.parts[key]
}

// list gives the objects of a list.
func (o *object) list(key string) (parts []*object) {
	var items []jsonobject.Object
	if o.has(key) && json.Unmarshal(o.raw(key), &items) != nil {
		o.refuse(key, "a list of objects")
		return nil
	}
	for i, fields := range items {
		parts = append(parts, &object{fields: fields, path: fmt.Sprintf("%s%s[%d].", o.path, key, i), err: o.err})
	}
	return parts
}

// length is zero for a field that is no list.
func (o *object) length(key string) int {
	var items []json.RawMessage
	_ = json.Unmarshal(o.raw(key), &items)
	return len(items)
}

func (o *object) has(key string) bool { return o.raw(key) != nil && !o.is(key, "null") }

func (o *object) is(key, literal string) bool { return string(o.raw(key)) == literal }

// text is empty for a field that is none.
func (o *object) text(key string) string {
	var value string
	if json.Unmarshal(o.raw(key), &value) != nil {
		return ""
	}
	return strings.TrimSpace(value)
}

func (o *object) fail(err error) { *o.err = cmp.Or(*o.err, err) }

func (o *object) refuse(key, want string) {
	found := cmp.Or(text.Clip(string(o.raw(key)), 60), "missing")
	o.fail(fmt.Errorf("its %s%s is %s, and must be %s", o.path, key, found, want))
}

func (o *object) require(client string, keys ...string) {
	for _, key := range keys {
		if !o.has(key) {
			o.fail(fmt.Errorf("it has no %s%s, so it is no whole result of %s", o.path, key, client))
		}
	}
}

// unbounded is a number that may be infinite, which vLLM also writes as "inf". It is NaN where the field is missing.
func (o *object) unbounded(key string) float64 {
	if !o.has(key) {
		return metric.Null
	}
	if o.text(key) == "inf" {
		return math.Inf(1)
	}
	value, err := strconv.ParseFloat(string(o.raw(key)), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || value < 0 {
		o.refuse(key, "a number of zero or more")
	}
	return value
}

func (o *object) number(key string) float64 {
	value := o.unbounded(key)
	if value > largest || value > 0 && value < smallest {
		o.refuse(key, fmt.Sprintf("zero, or from %g to %g", smallest, largest))
	}
	return value
}

// count is zero where the field is missing.
func (o *object) count(key string) int {
	if !o.has(key) {
		return 0
	}
	value := o.number(key)
	if value != math.Trunc(value) || value > mostRequests {
		o.refuse(key, fmt.Sprint("a whole number of at most ", mostRequests))
		return 0
	}
	return int(value)
}

// completed counts the requests that a run's figures are of.
func (o *object) completed(key string) int {
	count := o.count(key)
	if count == 0 {
		o.refuse(key, "at least 1; a run in which every request failed has no figures")
	}
	return count
}

// measured is NaN for zero, which clients write where they have no sample.
func (o *object) measured(key string) float64 { return cmp.Or(o.number(key), metric.Null) }

// settings gives the values under a key by their dotted paths, each number in one spelling. Text is left out where it
// may be a path or an address, which differs between hosts and may hold a credential.
func (o *object) settings(key, name string) map[string]string {
	all := map[string]string{}
	compare.Flatten(name, o.raw(key), all)
	settings := map[string]string{}
	for path, value := range all {
		last := path[strings.LastIndex(path, ".")+1:]
		number, err := strconv.ParseFloat(value, 64)
		switch {
		case strings.Contains(last, "seed"):
		case err == nil:
			settings[path] = fmt.Sprint(number)
		case value == "true", value == "false", value != "" && (last == "type" || last == "kind"):
			settings[path] = strings.Trim(value, `"`)
		}
	}
	return settings
}
