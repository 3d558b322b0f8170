package measure

import (
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestThePrefixTreeAgreesWithASetOfAllPrefixes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var drawn []*plugins.Case
		prefixes := map[string]bool{}
		total := 0
		prompts := []string{""}
		for range 30 {
			earlier := prompts[random.IntN(len(prompts))]
			prompt := earlier[:random.IntN(len(earlier)+1)]
			for range []int{0, 1, 5, 600}[random.IntN(4)] {
				prompt += []string{"a", "b"}[random.IntN(2)]
			}
			for end := range len(prompt) {
				prefixes[prompt[:end+1]] = true
			}
			total += len(prompt)
			prompts = append(prompts, prompt)
			drawn = append(drawn, &plugins.Case{Request: &plugins.Request{Prompt: prompt}})
		}
		Equal(t, "shared bytes", setOfCases(t, drawn).prefixes.shared, total-len(prefixes))
	}
}

func TestLongPromptsMayPartInsideTheirHeadsOrAfter(t *testing.T) {
	for _, common := range []int{0, headBytes - 1, headBytes, headBytes + 1, longPromptBytes} {
		var drawn []*plugins.Case
		for _, letter := range []string{"b", "c", "d"} {
			prompt := strings.Repeat("a", common) + strings.Repeat(letter, longPromptBytes)
			drawn = append(drawn, &plugins.Case{Request: &plugins.Request{Prompt: prompt}})
		}
		Equal(t, "shared bytes", setOfCases(t, drawn).prefixes.shared, 2*common)
	}
}
