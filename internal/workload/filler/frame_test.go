package filler

import (
	"context"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

// framed has a nonce of 8 tokens and a template of 12. Like an agent, it counts token ids without the server.
type framed struct{ server }

func (s *framed) Count(_ context.Context, request *plugins.Request) (int, error) {
	switch words := len(strings.Fields(request.Prompt)); {
	case len(request.TokenIds) > 0:
		return 8 + len(request.TokenIds), nil
	case request.NoTemplate:
		return 8 + words, s.err
	default:
		return 20 + words, s.err
	}
}

func TestTheTemplateComesOnTopAndTheNonceDoesNot(t *testing.T) {
	untokenized := &framed{server{err: plugins.ErrNoTokenizer}}
	for name, c := range map[string]struct {
		tokenizer     plugins.Tokenizer
		tokens, words int
	}{
		"by the tokenizer": {&framed{}, 60, 40},
		"by the usage":     {&usageOnly{Tokenizer: untokenized, tokensOf: func(string) int { return 1 }}, 60, 40},
		"with neither":     {untokenized, 48, 48},
	} {
		f, build := newFiller(t, c.tokenizer)
		request, err := f.FitBesideTemplate(t.Context(), 48, build)
		Must(t, err)
		Equal(t, name+": tokens", int(request.PromptTokens), c.tokens)
		Equal(t, name+": words", len(strings.Fields(request.Prompt)), c.words)
	}
}
