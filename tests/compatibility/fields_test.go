package compatibility

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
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

// Agents of the first release list no features, so what they know is a table, which this holds to their protocol.
func TestWhatTheFirstReleaseDoesNotKnowIsAFeature(t *testing.T) {
	image, err := os.ReadFile(filepath.Join(formatOne.fixtures, "protocol.binpb"))
	Must(t, err)
	set := &descriptorpb.FileDescriptorSet{}
	Must(t, proto.Unmarshal(image, set))
	files, err := protodesc.NewFiles(set)
	Must(t, err)

	added := map[string]bool{}
	noteIfAdded := func(name string, descriptor protoreflect.Descriptor) {
		if _, err := files.FindDescriptorByName(descriptor.FullName()); err != nil {
			added[name] = true
		}
	}
	var walk func(protoreflect.MessageDescriptor)
	walk = func(message protoreflect.MessageDescriptor) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			noteIfAdded(fmt.Sprintf("%s.%s", message.Name(), field.Name()), field)
			if field.IsMap() {
				field = field.MapValue()
			}
			if field.Message() != nil {
				walk(field.Message())
			}
			for j := 0; field.Enum() != nil && j < field.Enum().Values().Len(); j++ {
				value := field.Enum().Values().Get(j)
				noteIfAdded(string(value.Name()), value)
			}
		}
	}
	walk((&pb.Assignment{}).ProtoReflect().Descriptor())
	Equal(t, "features", fmt.Sprint(experiment.KnownFeatures(nil)), fmt.Sprint(slices.Sorted(maps.Keys(added))))
}

func TestTheFirstReleasesWorkloadSettingsAreNoFeatures(t *testing.T) {
	r := newRig(t, formatOne, "outputs")
	settings := map[string][]string{}
	for line := range strings.Lines(r.read("outputs/workloads")) {
		var workload struct {
			Name     string
			Settings []struct{ Name string }
		}
		r.decode(line, &workload)
		for _, setting := range workload.Settings {
			settings[workload.Name] = append(settings[workload.Name], setting.Name)
		}
	}
	Equal(t, "workloads", len(settings), 5)
	Equal(t, "features", fmt.Sprint(experiment.KnownFeatures(settings)), fmt.Sprint(experiment.KnownFeatures(nil)))
}
