package plans

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
)

// Schema returns a JSON Schema of the plan, for editors. It knows keys and types; only Load knows the rest.
func Schema() ([]byte, error) {
	var structs []reflect.Type
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		RequiredFromJSONSchemaTags: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			own := schemaOf(t)
			if own == nil && t.Kind() == reflect.Struct {
				structs = append(structs, t)
			}
			return own
		},
	}
	schema := reflector.Reflect(planSpec{})
	schema.Title = "orchestrator plan"
	for _, t := range structs {
		annotate(schema.Definitions[t.Name()], t)
	}
	schema.Definitions["planSpec"].AnyOf = []*jsonschema.Schema{
		{Required: []string{"version", "arms", "lanes"}}, {Required: []string{"extends"}},
	}
	return json.MarshalIndent(schema, "", "  ")
}

// schemaOf describes the types that are not written as their Go form suggests, and returns nil for the others.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	switch value := reflect.Zero(t).Interface().(type) {
	case interface{ schema() *jsonschema.Schema }:
		return value.schema()
	case int:
		return orVariable(ofType("integer"))
	case float64:
		return orVariable(ofType("number"))
	case bool:
		return orVariable(ofType("boolean"))
	case string:
		return anyScalar()
	}
	return nil
}

// annotate copies a struct's enum, doc and default tags into its schema.
func annotate(schema *jsonschema.Schema, t reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		property, ok := schema.Properties.Get(field.Tag.Get("json"))
		if !ok {
			continue
		}
		if enum := decoder.Choices(field); enum != nil {
			choices := orVariable(oneOf(enum))
			if field.Type.Kind() == reflect.Slice {
				choices = oneOrList(choices)
			}
			*property = *choices
		}
		property.Description = field.Tag.Get("doc")
		if fallback := field.Tag.Get("default"); fallback != "" {
			property.Description = strings.TrimSpace(property.Description + " Default " + fallback + ".")
		}
	}
}

// orVariable allows a variable beside the given forms, as the plan does for every value.
func orVariable(forms ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: append(forms, &jsonschema.Schema{Type: "string", Pattern: `\$\{`})}
}

func ofType(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }

func anyScalar() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{ofType("string"), ofType("number"), ofType("boolean")}}
}

func oneOf(choices []string) *jsonschema.Schema {
	schema := &jsonschema.Schema{}
	for _, choice := range choices {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}

func oneOrList(item *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{item, {Type: "array", Items: item}}}
}

// closedObject allows only the properties that are then set on it.
func closedObject(required ...string) *jsonschema.Schema {
	return &jsonschema.Schema{
		Type:                 "object",
		Properties:           jsonschema.NewProperties(),
		Required:             required,
		AdditionalProperties: jsonschema.FalseSchema,
	}
}

func countsOf(keys ...string) *jsonschema.Schema {
	counts := closedObject(keys...)
	for _, key := range keys {
		counts.Properties.Set(key, orVariable(ofType("integer")))
	}
	return counts
}
