package measure

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestALaterTurnThatQuotesAnEmptyAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		answer *plugins.Answer
		want   bool
	}{
		"only thinking": {&plugins.Answer{Text: []byte("\n"), Reasoning: []byte("hmm")}, true},
		"text":          {&plugins.Answer{Text: []byte("yes")}, false},
		"a tool call":   {&plugins.Answer{ToolCalls: []*plugins.ToolCall{{Name: "f"}}}, false},
	} {
		first := &plugins.Exchange{Turn: 1, Request: &plugins.Request{Prompt: "one"}, Answer: c.answer}
		second := &plugins.Exchange{Turn: 2, Request: plugins.Continue(first, plugins.User("two"))}
		Equal(t, name+": the first turn", quotesEmptyAnswer(first), false)
		Equal(t, name, quotesEmptyAnswer(second), c.want)
	}
}
