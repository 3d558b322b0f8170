package plans

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// copyTagged copies each key that has a `to` tag from a struct of spec.go into that field of a message.
func copyTagged[M proto.Message](spec any, message M) M {
	from := reflect.ValueOf(spec).Elem()
	to := message.ProtoReflect()
	for _, key := range reflect.VisibleFields(from.Type()) {
		name := key.Tag.Get("to")
		if name == "" {
			continue
		}
		value := from.FieldByIndex(key.Index)
		if fallback := key.Tag.Get("default"); fallback != "" && value.IsZero() {
			value = defaultValue(key.Type, fallback)
		}
		setField(to, to.Descriptor().Fields().ByName(protoreflect.Name(name)), value)
	}
	return message
}

func defaultValue(t reflect.Type, spelled string) reflect.Value {
	if t == reflect.TypeFor[duration]() {
		parsed, _ := parseDuration(spelled) // A test reads every default.
		return reflect.ValueOf(parsed)
	}
	return reflect.ValueOf(spelled)
}

func setField(message protoreflect.Message, field protoreflect.FieldDescriptor, value reflect.Value) {
	switch {
	case field.IsMap():
		for key, item := range value.Seq2() {
			mapKey := protoreflect.ValueOfString(key.String()).MapKey()
			message.Mutable(field).Map().Set(mapKey, protoValue(field.MapValue(), item))
		}
	case field.IsList():
		for _, item := range value.Seq2() {
			message.Mutable(field).List().Append(protoValue(field, item))
		}
	default:
		message.Set(field, protoValue(field, value))
	}
}

func protoValue(field protoreflect.FieldDescriptor, value reflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case duration:
		return protoreflect.ValueOfInt64(time.Duration(v).Microseconds())
	case object:
		return protoreflect.ValueOfString(v.json())
	case anything:
		return protoreflect.ValueOfString(string(v))
	case int:
		return protoreflect.ValueOfUint32(uint32(v))
	case bool, float64:
		return protoreflect.ValueOf(v)
	}
	if value.Kind() != reflect.String {
		panic(fmt.Sprintf("a %s cannot be copied to %s", value.Type(), field.FullName()))
	}
	if field.Enum() != nil {
		return protoreflect.ValueOfEnum(enumNumber(field.Enum(), value.String()))
	}
	return protoreflect.ValueOfString(value.String())
}

// enumNumber finds a choice by name: chat is ENDPOINT_CHAT. No choice is the enum's zero.
func enumNumber(enum protoreflect.EnumDescriptor, choice string) protoreflect.EnumNumber {
	prefix := strings.TrimSuffix(string(enum.Values().Get(0).Name()), "UNSPECIFIED")
	if value := enum.Values().ByName(protoreflect.Name(prefix + strings.ToUpper(choice))); value != nil {
		return value.Number()
	}
	return 0
}

// inherit returns an arm's keys over the defaults for every arm. Mappings are merged; any other value is replaced.
func inherit(own, defaults serverSpec) serverSpec {
	merged := reflect.ValueOf(&own).Elem()
	for i := range merged.NumField() {
		value := merged.Field(i)
		fallback := reflect.ValueOf(defaults).Field(i)
		switch {
		case value.IsZero():
			value.Set(fallback)
		case value.Type() == reflect.TypeFor[object]():
			value.Set(reflect.ValueOf(value.Interface().(object).over(fallback.Interface().(object))))
		case value.Kind() == reflect.Map:
			value.Set(overlay(fallback, value))
		}
	}
	return own
}

func overlay(under, over reflect.Value) reflect.Value {
	merged := reflect.MakeMap(over.Type())
	for _, layer := range []reflect.Value{under, over} {
		for key, item := range layer.Seq2() {
			merged.SetMapIndex(key, item)
		}
	}
	return merged
}
