package casefile

import (
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	// A case of longCaseBytes takes longer to read back than its outline takes to make.
	longCaseBytes = 32 << 10
	// outlineLength is what an outline keeps of each text, and of a list of token ids.
	outlineLength = 16
)

func outlineOf(c *plugins.Case) *plugins.Case {
	request := proto.CloneOf(c.Request)
	request.Prompt = text.Clip(request.Prompt, outlineLength)
	request.TokenIds = request.TokenIds[:min(len(request.TokenIds), outlineLength)]
	for _, message := range request.Messages {
		message.Content = text.Clip(message.Content, outlineLength)
	}
	return &plugins.Case{Request: request}
}

// EachOutline gives the cases' first requests one at a time, until visit fails. Their prompts may be cut short, so it
// is for checks of everything else.
func EachOutline(cases []Case, visit func(*plugins.Request) error) error {
	for _, c := range cases {
		var outline plugins.Case
		if err := c.outline.Read(&outline); err != nil {
			return err
		}
		if err := visit(outline.Request); err != nil {
			return err
		}
	}
	return nil
}
