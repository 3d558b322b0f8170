package vars

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestExpand(t *testing.T) {
	for _, c := range []struct{ text, whole, partly string }{
		{"-p ${port} ${a}${b}", "-p PORT AB", "-p PORT AB"},
		{"$${port}", "${port}", "$${port}"},
		{"$port ${open", "$port ${open", "$port ${open"},
		{`{"a": ${b}}`, `{"a": B}`, `{"a": B}`},
	} {
		Equal(t, "Expand "+c.text, Expand(c.text, strings.ToUpper), c.whole)
		Equal(t, "ExpandPartly "+c.text, ExpandPartly(c.text, strings.ToUpper), c.partly)
	}
}

func TestFromAgent(t *testing.T) {
	for name, want := range map[string]bool{
		"port": true, "port.side-car": true, "secret:HF_TOKEN": true, "files": true,
		"port.": false, "secret:": false, "ports": false, "model": false,
	} {
		Equal(t, name, FromAgent(name), want)
	}
}

func TestSecretsAreFoundWhereverAnAgentExpands(t *testing.T) {
	schedule := &pb.Schedule{Arms: []*pb.Arm{
		{
			Command:  []string{"serve", "--key=${secret:A}", "${port}", "$${secret:ESCAPED}"},
			Setup:    []string{"${secret:B}"},
			Teardown: []string{"${secret:C}"},
			Env:      map[string]string{"${secret:KEY}": "${secret:D}"},
			Dir:      "${secret:E}",
		},
		{Url: "${secret:F}", ApiKey: "${secret:A}${secret:G}", Ready: "${secret:H}", Metrics: []string{"${secret:I}"}},
	}}
	Equal(t, "secrets", fmt.Sprint(Secrets(schedule)), "[A B C D E F G H I]")
}

func TestLiteralTextAsksForNoSecret(t *testing.T) {
	const text = "${secret:X}"
	schedule := &pb.Schedule{
		Name:      text,
		Warnings:  []string{text},
		Files:     []*pb.File{{Source: text}},
		Gates:     []*pb.Gate{{Lane: text}},
		Placement: &pb.Placement{Labels: map[string]string{"a": text}},
		Arms:      []*pb.Arm{{Name: text, Model: text, RequestJson: text, Metadata: map[string]string{"a": text}}},
		Lanes: []*pb.Lane{{
			Name: text, Family: text, RequestJson: text, ExpectJson: text,
			Workload: &pb.Workload{Plugin: []string{text}, SettingsJson: text},
		}},
	}
	Equal(t, "secrets", fmt.Sprint(Secrets(schedule)), "[]")
	Equal(t, "secrets of no schedule", len(Secrets(nil)), 0)
}

func TestLiteralFieldsExist(t *testing.T) {
	messages := pb.File_orchestrator_v1_schedule_proto.Messages()
	for message, fields := range literalFields {
		for _, field := range fields {
			Equal(t, fmt.Sprint(message, ".", field), messages.ByName(message).Fields().ByName(field) != nil, true)
		}
	}
}
