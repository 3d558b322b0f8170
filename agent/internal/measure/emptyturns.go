package measure

import (
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// quotesEmptyAnswer holds for a later turn whose context did not grow by the answer before it.
func quotesEmptyAnswer(exchange *plugins.Exchange) bool {
	if exchange.GetTurn() < 2 {
		return false
	}
	for _, message := range slices.Backward(exchange.GetRequest().GetMessages()) {
		if message.Role == "assistant" {
			return strings.TrimSpace(message.Content) == "" && len(message.ToolCalls) == 0 && message.ExtraJson == ""
		}
	}
	return false
}

func emptyAnswersNotice() *pb.Notice {
	return finding.WorkloadNote.Notice("later turns of conversations quote empty answers, so their prompts are " +
		"shorter than they were meant to be. If thinking takes all of max_tokens, raise it")
}
