package main

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

func call(part []byte) *plugins.Answer {
	arguments := fmt.Sprintf(`{"part": %q}`, part)
	return &plugins.Answer{ToolCalls: []*plugins.ToolCall{{Id: "1", Name: "stock", Arguments: arguments}}}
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
			t.Errorf("got %v, want two turns of which only the last is judged, and passes", turns)
		}
	}
}

func TestAModelThatNeverAnswersIsCutOff(t *testing.T) {
	h := plugintest.New(t, workload, `{"max_turns": 5}`)
	turns := h.Play(h.Cases(7, 1)[0], func(*plugins.Request) *plugins.Answer { return call(nil) })
	grade := turns[len(turns)-1].Grade
	if len(turns) != 5 || grade.GetPassed() || grade.Scores["directness"] != 0.4 {
		t.Errorf("got %d turns and the grade %v, want 5 and a failure with directness 0.4", len(turns), grade)
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	problems := plugintest.New(t, workload, `{"max_turns": "many"}`).Problems()
	if len(problems) != 1 || problems[0].Setting != "max_turns" {
		t.Errorf("got %v, want one problem with max_turns", problems)
	}
}
