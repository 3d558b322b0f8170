package plans

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestEveryTagFitsItsMessage(t *testing.T) {
	for spec, message := range map[reflect.Type]proto.Message{
		reflect.TypeFor[planSpec]():      &pb.Schedule{},
		reflect.TypeFor[armSpec]():       &pb.Arm{},
		reflect.TypeFor[roleSpec]():      &pb.ArmRole{},
		reflect.TypeFor[placementSpec](): &pb.Placement{},
		reflect.TypeFor[laneSpec]():      &pb.Lane{},
		reflect.TypeFor[workloadSpec]():  &pb.Workload{},
		reflect.TypeFor[gateSpec]():      &pb.Gate{},
	} {
		for _, key := range reflect.VisibleFields(spec) {
			if key.Tag.Get("to") != "" {
				checkTags(t, key, message.ProtoReflect())
			}
		}
	}
}

func checkTags(t *testing.T, key reflect.StructField, message protoreflect.Message) {
	field := message.Descriptor().Fields().ByName(protoreflect.Name(key.Tag.Get("to")))
	if field == nil {
		t.Fatalf("%s goes to a field that %s lacks", key.Name, message.Descriptor().Name())
	}
	if fallback := key.Tag.Get("default"); fallback != "" {
		setField(message, field, defaultValue(key.Type, fallback))
		Equal(t, key.Name+" has its default", message.Has(field), true)
	}
	if field.Enum() == nil {
		return
	}
	numbers := map[protoreflect.EnumNumber]bool{}
	choices := strings.Split(key.Tag.Get("enum"), ",")
	for _, choice := range choices {
		numbers[enumNumber(field.Enum(), choice)] = true
	}
	Equal(t, "distinct choices of "+key.Name, len(numbers), len(choices))
}

func TestAnArmInheritsWhatItDoesNotGive(t *testing.T) {
	s := expanded(t, "version: 1\n"+oneLane+`
server:
  command: serve ${port}
  env: {A: 1, B: 1}
  setup: prepare
  metrics: /metrics
  model: m
  stop_timeout: 1s
  request: {extra: {x: 1, y: 1}}
arms:
  - name: plain
  - name: own
    url: http://h/v1/
    env: {B: 2}
    metrics: []
    model: auto
    stop_timeout: 2s
    request: {extra: {y: 2}}`)
	for i, want := range []string{
		`[serve ${port}]  map[A:1 B:1] [prepare] [/metrics] m 1000000 900000000 {"extra":{"x":1,"y":1}}`,
		`[] http://h map[A:1 B:2] [prepare] []  2000000 900000000 {"extra":{"x":1,"y":2}}`,
	} {
		a := s.Arms[i]
		got := fmt.Sprintln(a.Command, a.Url, a.Env, a.Setup, a.Metrics, a.Model, a.StopTimeoutUs, a.ReadyTimeoutUs,
			a.RequestJson)
		Equal(t, a.Name, strings.TrimSpace(got), want)
	}
}
