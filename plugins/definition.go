package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// Definition makes a Workload of a few functions over settings of the struct type S. The `json` tags of S name the
// settings and its `doc` tags describe them. Only Name and Cases are required.
type Definition[S any] struct {
	Name     string
	Version  string
	Summary  string
	Defaults S
	// Validate checks the settings and says what they will produce. Without it, the workload has no end.
	Validate func(ctx context.Context, settings S) (*Shape, error)
	Cases    func(ctx context.Context, settings S, draw *Draw) error
	Check    func(ctx context.Context, settings S, exchange *Exchange) (*Grade, error)
	Next     func(ctx context.Context, settings S, exchange *Exchange) (*Request, error)
}

// Workload returns the defined workload.
func (d Definition[S]) Workload() Workload { return defined[S]{d} }

// Invalid is what Validate returns for one wrong setting.
func Invalid(setting, format string, args ...any) *Shape {
	return &Shape{Problems: []*Problem{{Setting: setting, Message: fmt.Sprintf(format, args...)}}}
}

type defined[S any] struct{ parts Definition[S] }

func (d defined[S]) Describe(context.Context) (*Description, error) {
	description := &Description{
		Name: d.parts.Name, Version: d.parts.Version, Summary: d.parts.Summary, Checks: d.parts.Check != nil,
	}
	defaults := reflect.ValueOf(d.parts.Defaults)
	if defaults.Kind() != reflect.Struct {
		return nil, fmt.Errorf("settings must be a struct, not %T", d.parts.Defaults)
	}
	for _, field := range reflect.VisibleFields(defaults.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		if name == "" {
			name = strings.ToLower(field.Name)
		}
		setting := &workloadpb.Setting{Name: name, Type: jsonType(field.Type), Doc: field.Tag.Get("doc")}
		if value := defaults.FieldByIndex(field.Index); !value.IsZero() {
			encoded, err := json.Marshal(value.Interface())
			if err != nil {
				return nil, err
			}
			setting.DefaultJson = string(encoded)
		}
		description.Settings = append(description.Settings, setting)
	}
	return description, nil
}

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

// settings decodes one setting at a time, so that a problem can name its setting.
func (d defined[S]) settings(source string) (settings S, problems []*Problem, err error) {
	// Defaults are copied through JSON, since decoding would write into their maps and slices.
	defaults, err := json.Marshal(d.parts.Defaults)
	var given map[string]json.RawMessage
	if err := errors.Join(err, json.Unmarshal(defaults, &settings), json.Unmarshal([]byte(source), &given)); err != nil {
		return settings, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		one, _ := json.Marshal(map[string]json.RawMessage{name: given[name]})
		decoder := json.NewDecoder(strings.NewReader(string(one)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&settings); err != nil {
			message := strings.TrimPrefix(err.Error(), "json: ")
			if wrong := (*json.UnmarshalTypeError)(nil); errors.As(err, &wrong) {
				message = fmt.Sprintf("expected %s, found %s", jsonType(wrong.Type), wrong.Value)
			}
			problems = append(problems, &Problem{Setting: name, Message: name + ": " + message})
		}
	}
	return settings, problems, nil
}

func (d defined[S]) Validate(ctx context.Context, source string) (*Shape, error) {
	settings, problems, err := d.settings(source)
	if err != nil || len(problems) > 0 || d.parts.Validate == nil {
		return &Shape{Problems: problems}, err
	}
	return d.parts.Validate(ctx, settings)
}

func (d defined[S]) validSettings(source string) (S, error) {
	settings, problems, err := d.settings(source)
	if len(problems) > 0 {
		err = errors.New(problems[0].GetMessage())
	}
	return settings, err
}

func (d defined[S]) Cases(ctx context.Context, source string, draw *Draw) error {
	settings, err := d.validSettings(source)
	if err != nil {
		return err
	}
	return d.parts.Cases(ctx, settings, draw)
}

func (d defined[S]) Check(ctx context.Context, source string, exchange *Exchange) (*Grade, error) {
	settings, err := d.validSettings(source)
	if err != nil || d.parts.Check == nil {
		return nil, err
	}
	return d.parts.Check(ctx, settings, exchange)
}

func (d defined[S]) Next(ctx context.Context, source string, exchange *Exchange) (*Request, error) {
	settings, err := d.validSettings(source)
	if err != nil || d.parts.Next == nil {
		return nil, err
	}
	return d.parts.Next(ctx, settings, exchange)
}
