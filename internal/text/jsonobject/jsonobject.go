// Package jsonobject combines JSON objects without decoding their values.
package jsonobject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object. Encoding it sorts its keys, so equal objects hash alike. Its values are copied as they are,
// with no check, so each must be valid JSON.
type Object map[string]json.RawMessage

// spelling is that of encoding/json, whose bytes the hashes of requests cover.
var spelling = jsonv2.JoinOptions(jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true),
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Parse reads an object, and spells its values as Encode would. Empty text is an empty object.
func Parse(source string) (Object, error) {
	object := Object{}
	if source == "" {
		return object, nil
	}
	compact := jsontext.Value(source)
	if compact.Compact(spelling) != nil || jsonv2.Unmarshal(compact, &object, spelling) != nil {
		// The standard library says more clearly what is wrong.
		return nil, fmt.Errorf("not a JSON object: %w", json.Unmarshal([]byte(source), &object))
	}
	return object, nil
}

// Merge returns the entries of all layers. A later layer wins, but objects under one key are merged in turn.
func Merge(layers ...Object) Object {
	merged := Object{}
	for _, layer := range layers {
		for key, value := range layer {
			merged[key] = mergeValues(merged[key], value)
		}
	}
	return merged
}

func mergeValues(under, over json.RawMessage) json.RawMessage {
	underObject, underIsObject := asObject(under)
	overObject, overIsObject := asObject(over)
	if !underIsObject || !overIsObject {
		return over
	}
	return Encode(Merge(underObject, overObject))
}

func asObject(value json.RawMessage) (Object, bool) {
	if !bytes.HasPrefix(value, []byte("{")) {
		return nil, false
	}
	object, err := Parse(string(value))
	return object, err == nil
}

// Encode encodes a value of a type that always can be. It does not read again what an Object, or a list of objects or
// of encoded values, holds: a prompt may be megabytes long, and lie several levels deep.
func Encode[T any](value T) json.RawMessage {
	switch typed := any(value).(type) {
	case string:
		return quote(typed)
	case Object:
		return join(typed.Pieces())
	case []Object:
		return join(appendList(nil, typed, appendObject))
	case []json.RawMessage:
		return join(appendList(nil, typed, appendValue))
	}
	return must(json.Marshal(value))
}

func must(encoded []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return encoded
}

func join(pieces [][]byte) json.RawMessage { return bytes.Join(pieces, nil) }

// Pieces returns the object's encoding in parts, among which are its values themselves and not copies.
func (o Object) Pieces() [][]byte { return appendObject(nil, o) }

var (
	null, colon, comma    = []byte("null"), []byte(":"), []byte(",")
	openObject, endObject = []byte("{"), []byte("}")
	openList, endList     = []byte("["), []byte("]")
)

func appendObject(pieces [][]byte, o Object) [][]byte {
	if o == nil {
		return append(pieces, null)
	}
	keys := slices.AppendSeq(make([]string, 0, len(o)), maps.Keys(o))
	slices.Sort(keys)
	pieces = append(slices.Grow(pieces, 4*len(o)+2), openObject)
	for i, key := range keys {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = appendValue(append(pieces, quote(key), colon), o[key])
	}
	return append(pieces, endObject)
}

func appendValue(pieces [][]byte, value json.RawMessage) [][]byte {
	if value == nil {
		return append(pieces, null)
	}
	return append(pieces, value)
}

func appendList[T any](pieces [][]byte, items []T, appendItem func([][]byte, T) [][]byte) [][]byte {
	if items == nil {
		return append(pieces, null)
	}
	pieces = append(pieces, openList)
	for i, item := range items {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = appendItem(pieces, item)
	}
	return append(pieces, endList)
}

// quote writes straight into its result where no character needs more than JSON's own escapes.
func quote(text string) []byte {
	for _, special := range []string{"<", ">", "&", "\u2028", "\u2029"} {
		if strings.Contains(text, special) {
			return must(jsonv2.Marshal(text, spelling))
		}
	}
	// Its only error is invalid UTF-8, which it replaces.
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+len(text)/16+2), text)
	return quoted
}
