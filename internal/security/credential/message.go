package credential

import (
	"encoding/json"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A JSON string, with the colon that makes it a key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(\s*:)?`)

// MaskJSON masks the string values of a document, and so leaves it one of the same shape.
func (m *Masker) MaskJSON(document []byte) []byte {
	if m == nil {
		return document
	}
	return jsonString.ReplaceAllFunc(document, func(literal []byte) []byte {
		var value string
		if json.Unmarshal(literal, &value) != nil || m.Mask(value) == value {
			return literal
		}
		masked, _ := json.Marshal(m.Mask(value)) // Every string has an encoding.
		return masked
	})
}

// By these fields, messages refer to each other and to the product's tables.
var referenceField = regexp.MustCompile(
	`^(name|family|lane|replay_lane|replay_of|phase|incarnation|code|engine|stat|experiment|study)$|` +
		`(metric|sha256|id)$`)

// Masked returns a message with its texts masked at any depth, so that no new field can be forgotten. It leaves bytes
// as they are, and never changes the message that it is given.
func Masked[M proto.Message](m *Masker, message M) M {
	if m == nil {
		return message
	}
	masked := proto.CloneOf(message)
	// Only the function could fail.
	_ = protorange.Range(masked.ProtoReflect(), func(path protopath.Values) error {
		if text, isText := path.Index(-1).Value.Interface().(string); isText {
			m.maskAt(path, text)
		}
		return nil
	})
	return masked
}

// maskAt masks the text at the end of a path: a field, or an item of a list or a map.
func (m *Masker) maskAt(path protopath.Values, text string) {
	step, parent := path.Index(-1).Step, path.Index(-2).Value
	masked := protoreflect.ValueOfString(m.Mask(text))
	switch field := step.FieldDescriptor(); {
	case step.Kind() == protopath.ListIndexStep:
		parent.List().Set(step.ListIndex(), masked)
	case step.Kind() == protopath.MapIndexStep:
		parent.Map().Set(step.MapIndex(), masked)
	case strings.HasSuffix(string(field.Name()), "_json"):
		parent.Message().Set(field, protoreflect.ValueOfString(string(m.MaskJSON([]byte(text)))))
	case !referenceField.MatchString(string(field.Name())):
		parent.Message().Set(field, masked)
	}
}

// MaskedSchedule returns a schedule as everyone but an agent sees it.
func MaskedSchedule(schedule *pb.Schedule) *pb.Schedule {
	masked := Masked(NewMasker(schedule.Credentials), schedule)
	if masked != schedule {
		masked.Credentials = nil
	}
	return masked
}
