package plans

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
)

// Schema returns a JSON Schema of the plan, for editors. It knows keys and types; only Load knows the rest.
func Schema() ([]byte, error) {
	var structs []reflect.Type
	reflector := jsonschema.Reflector{
		Anonymous: true, RequiredFromJSONSchemaTags: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if spelled := spelling(t); spelled != nil || t.Kind() != reflect.Struct {
				return spelled
			}
			structs = append(structs, t)
			return nil
		},
	}
	schema := reflector.Reflect(planSpec{})
	schema.Title = "orchestrator plan"
	for _, t := range structs {
		annotate(schema.Definitions[t.Name()], t)
	}
	schema.Definitions["planSpec"].Required = []string{"version", "arms", "lanes"}
	return json.MarshalIndent(schema, "", "  ")
}

// orVariable allows a variable beside the given forms, as the plan does for every value.
func orVariable(forms ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: append(forms, &jsonschema.Schema{Type: "string", Pattern: `\$\{`})}
}

func ofType(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }

func oneOrList(item *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{item, {Type: "array", Items: item}}}
}

func countOr(keys ...string) *jsonschema.Schema {
	counts := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), Required: keys, AdditionalProperties: jsonschema.FalseSchema}
	for _, key := range keys {
		counts.Properties.Set(key, orVariable(ofType("integer")))
	}
	return orVariable(ofType("integer"), counts)
}

// spelling describes the types that are not written as their Go form suggests, and returns nil for the others.
func spelling(t reflect.Type) *jsonschema.Schema {
	scalar := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{ofType("string"), ofType("number"), ofType("boolean")}}
	switch t {
	case reflect.TypeFor[int]():
		return orVariable(ofType("integer"))
	case reflect.TypeFor[float64]():
		return orVariable(ofType("number"))
	case reflect.TypeFor[bool]():
		return orVariable(ofType("boolean"))
	case reflect.TypeFor[string](), reflect.TypeFor[template](), reflect.TypeFor[quantity]():
		return scalar
	case reflect.TypeFor[command](), reflect.TypeFor[several[string]](), reflect.TypeFor[several[template]]():
		return oneOrList(scalar)
	case reflect.TypeFor[several[int]](), reflect.TypeFor[several[float64]]():
		return oneOrList(spelling(t.Elem()))
	case reflect.TypeFor[duration]():
		return orVariable(&jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+$`})
	case reflect.TypeFor[percent]():
		return orVariable(&jsonschema.Schema{Type: "string", Pattern: `%$`})
	case reflect.TypeFor[requestCount]():
		return countOr("per_stream")
	case reflect.TypeFor[blockCount]():
		return countOr("min", "max")
	case reflect.TypeFor[acceptance]():
		codes := &jsonschema.Schema{}
		for _, code := range acceptableCodes() {
			codes.Enum = append(codes.Enum, code)
		}
		narrowed := &jsonschema.Schema{
			Type: "object", Properties: jsonschema.NewProperties(), Required: []string{"code"},
			AdditionalProperties: jsonschema.FalseSchema,
		}
		narrowed.Properties.Set("code", orVariable(codes))
		narrowed.Properties.Set("lane", scalar)
		narrowed.Properties.Set("metric", scalar)
		return orVariable(codes, narrowed)
	case reflect.TypeFor[object](), reflect.TypeFor[declarations]():
		return orVariable(ofType("object"))
	case reflect.TypeFor[map[string][]anything]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: orVariable(ofType("array"))}
	case reflect.TypeFor[anything]():
		return &jsonschema.Schema{}
	}
	return nil
}

// annotate copies the doc and enum tags, which the decoder shares, into a struct's schema.
func annotate(schema *jsonschema.Schema, t reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		property, ok := schema.Properties.Get(field.Tag.Get("json"))
		if !ok {
			continue
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			choices := &jsonschema.Schema{}
			for choice := range strings.SplitSeq(enum, ",") {
				choices.Enum = append(choices.Enum, choice)
			}
			if *property = *orVariable(choices); field.Type.Kind() == reflect.Slice {
				*property = *oneOrList(orVariable(choices))
			}
		}
		property.Description = field.Tag.Get("doc")
	}
}
