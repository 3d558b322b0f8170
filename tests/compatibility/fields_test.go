package compatibility

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// fields is a set of paths in JSON values, each also with its type: ".gates[].low" and ".gates[].low: float64".
type fields map[string]bool

func (f fields) add(path string, value any) {
	f[path] = true
	if value != nil {
		f[fmt.Sprintf("%s: %T", path, value)] = true
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			f.add(path+"."+key, member)
		}
	case []any:
		for _, element := range value {
			f.add(path+"[]", element)
		}
	}
}

func fieldsOf(t *testing.T, output string) fields {
	t.Helper()
	found := fields{}
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var value any
		Must(t, decoder.Decode(&value))
		found.add("", value)
	}
	AtLeast(t, "fields", len(found), 5)
	return found
}

// shortPhaseEnergy matches the one corrected result: the bundle's phases are too short to have an energy, so a
// fresh analysis must give these fields as null. Stored analyses keep their figures.
var shortPhaseEnergy = regexp.MustCompile(`\.joules_per_token\.(mean|min|median|p9[059]|max|stddev): float64$`)

func TestEveryJSONFieldIsStillThereWithItsType(t *testing.T) { forEachRelease(t, keepsEveryField) }

func keepsEveryField(t *testing.T, of release) {
	r := newRig(t, of, "data", "outputs")
	compare := func(name string, args ...string) {
		now := fieldsOf(t, r.ok(args...))
		gone := fieldsOf(t, r.read("outputs/"+name))
		maps.DeleteFunc(gone, func(field string, _ bool) bool {
			if args[0] == "analyze" && shortPhaseEnergy.MatchString(field) {
				Equal(t, fmt.Sprint(args, " gives ", field), now[field], false)
				return true
			}
			return now[field]
		})
		if len(gone) > 0 {
			t.Errorf("%v no longer gives:\n%.3000s", args, strings.Join(slices.Sorted(maps.Keys(gone)), "\n"))
		}
	}
	for line := range strings.Lines(r.read("outputs/commands")) {
		words := strings.Fields(line)
		compare(words[0], words[1:]...)
	}
}
