// Package jsonobject combines JSON objects without decoding their values.
package jsonobject

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Object is a JSON object. Encoding it sorts its keys, so equal objects hash alike.
type Object map[string]json.RawMessage

// Parse reads an object. Empty text is an empty object.
func Parse(source string) (Object, error) {
	object := Object{}
	if source == "" {
		return object, nil
	}
	if err := json.Unmarshal([]byte(source), &object); err != nil {
		return nil, fmt.Errorf("not a JSON object: %w", err)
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

// Encode encodes a value of a type that always can be.
func Encode[T any](value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
