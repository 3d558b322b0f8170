package defect

import (
	"strings"
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestWhatIsADefect(t *testing.T) {
	const (
		none, loop   = pb.Defect_DEFECT_UNSPECIFIED, pb.Defect_DEFECT_LOOP
		broken, tool = pb.Defect_DEFECT_BROKEN_TEXT, pb.Defect_DEFECT_TOOL_ARGUMENTS
	)
	saying := func(text, finish string) *plugins.Answer {
		return &plugins.Answer{Text: []byte(text), FinishReason: finish}
	}
	calling := func(finish string, arguments ...string) *plugins.Answer {
		answer := &plugins.Answer{FinishReason: finish}
		for _, each := range arguments {
			answer.ToolCalls = append(answer.ToolCalls, &plugins.ToolCall{Arguments: each})
		}
		return answer
	}
	for name, c := range map[string]struct {
		answer *plugins.Answer
		want   pb.Defect
	}{
		"prose":                 {saying("The river runs north, and the road follows it to the sea.", "stop"), none},
		"a short repeat":        {saying("no, no, no", "stop"), none},
		"a list":                {saying("1. red\n2. green\n3. blue\n4. black\n5. white\n6. grey", "stop"), none},
		"Chinese":               {saying("今天天气很好，我们一起去公园散步，然后回家吃饭。", "stop"), none},
		"a translation":         {saying("Good morning is Доброе утро in Russian, and 早上好 in Chinese.", "stop"), none},
		"one word again":        {saying(strings.Repeat("again ", 16), "length"), loop},
		"a loop in Chinese":     {saying(strings.Repeat("很好", 16), "length"), loop},
		"a loop in reasoning":   {&plugins.Answer{Reasoning: []byte(strings.Repeat("wait, ", 32))}, loop},
		"token soup":            {saying("ab 的 при 한 ord 中 сто ية ing 文 ка", "length"), pb.Defect_DEFECT_MIXED_SCRIPTS},
		"a broken character":    {saying("caf\uFFFD au lait", "length"), broken},
		"a cut character":       {saying("caf\uFFFD", "length"), none},
		"broken at its own end": {saying("caf\uFFFD", "stop"), broken},
		"a tool call":           {calling("tool_calls", `{"city": "Oslo"}`, ""), none},
		"a call in Python":      {calling("tool_calls", `{'city': 'Oslo'}`), tool},
		"an unfinished call":    {calling("tool_calls", `{"city": "Os`), tool},
		"a cut call":            {calling("length", `{"city": "Os`), none},
		"a cut call, not last":  {calling("length", `{"city": "Os`, "{}"), tool},
	} {
		Equal(t, name, Of(c.answer), c.want)
	}
}
