package experiment

import (
	"encoding/json"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// An agent ignores the fields that its build does not know, and would then measure something else than was asked. So
// whatever has been added since the first release is a feature with a name: a field of an assignment, an enum value,
// a built-in workload or one of its settings. An agent lists those that it knows, and gets no block that uses another.
// Both lists come from reflection, so a new field needs no code here, as long as its zero value means what was done
// before.

// ForAgent returns the schedule without what only the controller and the analysis read. It shares the rest.
func ForAgent(schedule *pb.Schedule) *pb.Schedule {
	sent := &pb.Schedule{}
	schedule.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		sent.ProtoReflect().Set(field, value)
		return true
	})
	sent.Blocks = nil
	sent.Gates = nil
	sent.Accept = nil
	sent.Warnings = nil
	sent.StoppingRuleLost = false
	sent.Part = false
	sent.Smoke = false
	sent.GatesOnly = false
	sent.Arms = nil
	for _, arm := range schedule.Arms {
		arm = proto.CloneOf(arm)
		arm.Vars = nil
		arm.KeepsTuning = false
		sent.Arms = append(sent.Arms, arm)
	}
	sent.PlannedRepeats = 0
	sent.GiveUp = false
	sent.PrecisionPercent = 0
	return sent
}

// KnownFeatures lists the features of this build, given the settings of each of its built-in workloads.
func KnownFeatures(workloads map[string][]string) []string {
	known := features{}
	known.addDeclared((&pb.Assignment{}).ProtoReflect().Descriptor(), map[protoreflect.FullName]bool{})
	for name, settings := range workloads {
		known.addWorkload(name, settings)
	}
	return known.sorted()
}

// ScheduleNeeds lists the features that an agent must know to run the schedule's blocks.
func ScheduleNeeds(schedule *pb.Schedule) []string {
	needed := features{}
	needed.addUsed(ForAgent(schedule).ProtoReflect())
	for _, block := range schedule.Blocks {
		needed.addUsed(block.ProtoReflect())
	}
	return needed.sorted()
}

// Needs lists the features that one message uses.
func Needs(message proto.Message) []string {
	needed := features{}
	needed.addUsed(message.ProtoReflect())
	return needed.sorted()
}

// Lacks lists the needed features that an agent does not know.
func Lacks(agent *pb.Hello, needs []string) []string {
	var lacking []string
	for _, feature := range needs {
		if !slices.Contains(agent.Features, feature) {
			lacking = append(lacking, feature)
		}
	}
	return lacking
}

type features map[string]bool

func (f features) sorted() []string { return slices.Sorted(maps.Keys(f)) }

func (f features) addField(field protoreflect.FieldDescriptor) {
	message := field.ContainingMessage()
	if !message.IsMapEntry() && int(field.Number()) > firstReleaseNumbers[message.Name()] {
		f[string(message.Name())+"."+string(field.Name())] = true
	}
}

func (f features) addEnumValue(value protoreflect.EnumValueDescriptor) {
	if value != nil && int(value.Number()) > firstReleaseNumbers[value.Parent().Name()] {
		f[string(value.Name())] = true
	}
}

func (f features) addWorkload(name string, settings []string) {
	released, wasBuiltIn := firstReleaseWorkloads[name]
	if !wasBuiltIn {
		f["workload "+name] = true
	}
	for _, setting := range settings {
		if !slices.Contains(released, setting) {
			f[name+"."+setting] = true
		}
	}
}

// addDeclared adds all that a message of the type could hold.
func (f features) addDeclared(message protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) {
	if seen[message.FullName()] {
		return
	}
	seen[message.FullName()] = true
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		f.addField(field)
		if field.Message() != nil {
			f.addDeclared(field.Message(), seen)
		}
		if enum := field.Enum(); enum != nil {
			for j := range enum.Values().Len() {
				f.addEnumValue(enum.Values().Get(j))
			}
		}
	}
}

// addUsed adds what the message does hold.
func (f features) addUsed(message protoreflect.Message) {
	if workload, ok := message.Interface().(*pb.Workload); ok && workload.Use != "" {
		f.addWorkload(workload.Use, settingNames(workload))
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		f.addField(field)
		switch {
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
				f.addValue(field.MapValue(), entry)
				return true
			})
		case field.IsList():
			for i := range value.List().Len() {
				f.addValue(field, value.List().Get(i))
			}
		default:
			f.addValue(field, value)
		}
		return true
	})
}

func (f features) addValue(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.Message() != nil:
		f.addUsed(value.Message())
	case field.Enum() != nil:
		f.addEnumValue(field.Enum().Values().ByNumber(value.Enum()))
	}
}

func settingNames(workload *pb.Workload) []string {
	var settings map[string]json.RawMessage
	if json.Unmarshal([]byte(workload.SettingsJson), &settings) != nil {
		// An agent of any release refuses these, and says why.
		return nil
	}
	return slices.Collect(maps.Keys(settings))
}
