package vars

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// literalFields hold text that no agent expands, by the message that they are in. Every other field is searched, so a
// new one needs no entry to have its secrets found.
var literalFields = map[protoreflect.Name][]protoreflect.Name{
	"Schedule": {"blocks", "gates", "placement", "files", "warnings", "accept", "build_scope", "credentials"},
	"Arm": {
		"metadata", "engine", "model", "counters", "work_counters", "server_ttft", "vars", "build_key", "ca_file",
		"record_headers", "record_fields",
	},
	"ArmRole":   {"labels", "after", "engine", "counters"},
	"Readiness": {"log_pattern"},
	"Lane":      {"family", "workload", "replay_lane", "replay_of", "primary_metric"},
}

// Secrets lists the secrets that a schedule refers to, in order and once each.
func Secrets(schedule *pb.Schedule) []string {
	var secrets []string
	for _, name := range Names(expandedTexts(schedule.ProtoReflect())...) {
		if secret, ok := strings.CutPrefix(name, SecretPrefix); ok {
			secrets = append(secrets, secret)
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// Mentions reports whether some words are in any of the commands and other texts that an agent expands.
func Mentions(schedule *pb.Schedule, words string) bool {
	mentions := func(text string) bool { return strings.Contains(text, words) }
	return slices.ContainsFunc(expandedTexts(schedule.ProtoReflect()), mentions)
}

// InArm lists the variables that an agent would fill in for an arm.
func InArm(arm *pb.Arm) []string { return Names(expandedTexts(arm.ProtoReflect())...) }

// InArmItself is InArm less the arm's roles.
func InArmItself(arm *pb.Arm) []string {
	itself := proto.CloneOf(arm)
	itself.Roles = nil
	return InArm(itself)
}

// InRole lists the variables that an agent would fill in for a role.
func InRole(role *pb.ArmRole) []string { return Names(expandedTexts(role.ProtoReflect())...) }

func isLiteral(field protoreflect.FieldDescriptor) bool {
	name := field.Name()
	if name == "name" || strings.HasSuffix(string(name), "_json") {
		return true
	}
	return slices.Contains(literalFields[field.ContainingMessage().Name()], name)
}

// expandedTexts returns every string of a message, at any depth, that an agent may expand.
func expandedTexts(message protoreflect.Message) []string {
	var texts []string
	for field, value := range message.Range {
		if isLiteral(field) {
			continue
		}
		for _, item := range items(field, value) {
			switch item := item.Interface().(type) {
			case string:
				texts = append(texts, item)
			case protoreflect.Message:
				texts = append(texts, expandedTexts(item)...)
			}
		}
	}
	return texts
}

// items returns the values of a list or a map, or else the one value.
func items(field protoreflect.FieldDescriptor, value protoreflect.Value) []protoreflect.Value {
	var values []protoreflect.Value
	switch {
	case field.IsMap():
		for _, entry := range value.Map().Range {
			values = append(values, entry)
		}
	case field.IsList():
		for i := range value.List().Len() {
			values = append(values, value.List().Get(i))
		}
	default:
		values = append(values, value)
	}
	return values
}
