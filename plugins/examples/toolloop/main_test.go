package main

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

func call(part []byte) *plugins.Answer {
	return &plugins.Answer{ToolCalls: []*plugins.ToolCall{{Id: "1", Name: "stock", Arguments: fmt.Sprintf(`{"part": %q}`, part)}}}
}

func TestAModelThatUsesTheToolPasses(t *testing.T) {
	h := plugintest.New(t, workload, `{}`)
	for _, c := range h.Cases(7, 3) {
		turns := h.Play(c, func(r *plugins.Request) *plugins.Answer {
			if last := r.Messages[len(r.Messages)-1]; last.Role == "tool" {
				return &plugins.Answer{Text: []byte("We have " + last.Content + ".")}
			}
			return call(c.State)
		})
		if len(turns) != 2 || turns[0].Grade != nil || !turns[1].Grade.GetPassed() {
			t.Errorf("got %v", turns)
		}
	}
}

func TestAModelThatNeverAnswersIsCutOff(t *testing.T) {
	h := plugintest.New(t, workload, `{"max_turns": 5}`)
	turns := h.Play(h.Cases(7, 1)[0], func(*plugins.Request) *plugins.Answer { return call(nil) })
	if last := turns[len(turns)-1]; len(turns) != 5 || last.Grade.GetPassed() || last.Grade.Scores["directness"] != 0.4 {
		t.Errorf("got %v", turns)
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	if problems := plugintest.New(t, workload, `{"max_turns": "many"}`).Problems(); len(problems) != 1 || problems[0].Setting != "max_turns" {
		t.Errorf("got %v", problems)
	}
}
