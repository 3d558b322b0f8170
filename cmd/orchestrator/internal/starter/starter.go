// Package starter writes plans for those who have none yet.
//
// starter.go has the plans of init, from the templates in plans/, and bench.go writes the plan of bench.
package starter

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// Engines lists those that have a starting plan. The first needs nothing installed.
var Engines = []string{"sim", "vllm", "sglang", "llamacpp"}

//go:embed plans
var files embed.FS

func render[T string | benchPlan](name string, data T) ([]byte, error) {
	// JSON is YAML that keeps any text as it is.
	functions := template.FuncMap{
		"text": literal[string], "ints": literal[[]int], "floats": literal[[]float64],
		"texts": literal[map[string]string], "object": flowMapping,
	}
	plan, err := template.New(name).Funcs(functions).ParseFS(files, "plans/"+name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = plan.Execute(&out, data)
	return out.Bytes(), err
}

func literal[T string | []int | []float64 | map[string]string](value T) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// flowMapping writes an object as a person would. Its values hold no variables.
func flowMapping(object jsonobject.Object) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value := jsonobject.Encode(object[key])
		if !plainKey.MatchString(key) {
			key = string(jsonobject.Encode(key))
		}
		entries = append(entries, key+": "+string(value))
	}
	return "{" + strings.ReplaceAll(strings.Join(entries, ", "), "${", "$${") + "}"
}

var plainKey = regexp.MustCompile(`^[a-z_]+$`)

// Plan returns a starting plan. The model may be empty.
func Plan(engine, model string) ([]byte, error) {
	engine = strings.NewReplacer(".", "", "-", "").Replace(strings.ToLower(engine))
	if !slices.Contains(Engines, engine) {
		return nil, fmt.Errorf("no starting plan for %q%s", engine, text.Suggest(engine, Engines))
	}
	return render(engine+".yaml", model)
}
