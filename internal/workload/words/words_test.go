package words

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestAWordIsAToken(t *testing.T) {
	var tokenizer Tokenizer
	ids, err := tokenizer.Tokenize(t.Context(), "to be\nor to")
	Must(t, err)
	Equal(t, "ids", fmt.Sprint(ids), "[0 1 2 0]")
	text, err := tokenizer.Detokenize(t.Context(), []int32{2, 1, 9})
	Must(t, err)
	Equal(t, "text", text, "or be ?")
	count, err := tokenizer.Count(t.Context(), &plugins.Request{Messages: []*plugins.Message{plugins.User("a b c")}})
	Must(t, err)
	Equal(t, "count", count, 3)
}
