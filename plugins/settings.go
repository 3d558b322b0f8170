package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// describeSettings lists a struct's fields by their tags, with its values as their defaults.
func describeSettings[S any](defaults S) ([]*workloadpb.Setting, error) {
	values := reflect.ValueOf(defaults)
	if values.Kind() != reflect.Struct {
		return nil, fmt.Errorf("settings must be a struct, not %T", defaults)
	}
	var settings []*workloadpb.Setting
	for _, field := range reflect.VisibleFields(values.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		setting := &workloadpb.Setting{
			Name: cmp.Or(name, strings.ToLower(field.Name)),
			Type: jsonType(field.Type),
			Doc:  field.Tag.Get("doc"),
		}
		if value := values.FieldByIndex(field.Index); !value.IsZero() {
			encoded, err := json.Marshal(value.Interface())
			if err != nil {
				return nil, err
			}
			setting.DefaultJson = string(encoded)
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// jsonType is empty for a type that may take several.
func jsonType(t reflect.Type) string {
	zero := reflect.Zero(t)
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), t.Kind() == reflect.Interface:
		return ""
	case t.Kind() == reflect.Pointer:
		return jsonType(t.Elem())
	case t.Kind() == reflect.String:
		return "string"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice:
		return "array"
	}
	return "object"
}

// decodeSettings decodes one setting at a time, so that a problem can name its setting.
func decodeSettings[S any](source string, defaults S) (settings S, problems []*Problem, err error) {
	// Defaults are copied through JSON, since decoding would write into their maps and slices.
	encodedDefaults, err := json.Marshal(defaults)
	if err != nil {
		return settings, nil, err
	}
	if err := json.Unmarshal(encodedDefaults, &settings); err != nil {
		return settings, nil, err
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal([]byte(source), &given); err != nil {
		return settings, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := decodeSetting(name, given[name], &settings); err != nil {
			problems = append(problems, &Problem{Setting: name, Message: name + ": " + explainDecoding(err)})
		}
	}
	return settings, problems, nil
}

func decodeSetting[S any](name string, value json.RawMessage, into *S) error {
	object, err := json.Marshal(map[string]json.RawMessage{name: value})
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func explainDecoding(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("expected %s, found %s", jsonType(wrong.Type), wrong.Value)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
