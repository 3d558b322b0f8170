package corpus

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

func TestAShortRunCoversTheCategories(t *testing.T) {
	for settings, want := range map[string]string{
		`{}`: "[chat-1 code-1 file_edit-1 json-1 math-1 prose-1 reasoning-1 summarization-1]",

		`{"categories": "math"}`:           "[math-1 math-2 math-3 math-4 math-5 math-6]",
		`{"categories": ["math", "json"]}`: "[json-1 json-2 json-3 json-4 math-1 math-2 math-3 math-4]",
	} {
		var ids []string
		for _, c := range plugintest.New(t, Workload(), settings).Cases(1, 8) {
			ids = append(ids, c.Id)
		}
		slices.Sort(ids)
		Equal(t, settings, fmt.Sprint(ids), want)
	}
}

func TestAnswersAreCheckedUnlessTheirLengthIsForced(t *testing.T) {
	for settings, checked := range map[string]bool{`{}`: true, `{"ignore_eos": true}`: false} {
		all := plugintest.New(t, Workload(), settings).Cases(1, 1000)
		Equal(t, "cases", len(all), 48)
		for _, c := range all {
			Equal(t, c.Id+" must be complete with "+settings, c.Expect.GetComplete(), checked)
		}
	}
}

func TestWrongCategories(t *testing.T) {
	for settings, cause := range map[string]string{
		`{"categories": "maths"}`: "did you mean",
		`{"categories": 3}`:       "a category or a list",
	} {
		Says(t, fmt.Sprint(plugintest.New(t, Workload(), settings).Problems()), cause)
	}
}
