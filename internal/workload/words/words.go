// Package words stands in for a server's tokenizer where there is no server.
package words

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

// Tokenizer takes each word for a token. Its zero value is ready.
type Tokenizer struct {
	mu    sync.Mutex
	words []string
}

// Tokenize implements plugins.Tokenizer.
func (t *Tokenizer) Tokenize(_ context.Context, content string) ([]int32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ids []int32
	for word := range strings.FieldsSeq(content) {
		id := slices.Index(t.words, word)
		if id < 0 {
			id = len(t.words)
			t.words = append(t.words, word)
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

// Detokenize implements plugins.Tokenizer.
func (t *Tokenizer) Detokenize(_ context.Context, ids []int32) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	words := slices.Repeat([]string{"?"}, len(ids))
	for i, id := range ids {
		if id >= 0 && int(id) < len(t.words) {
			words[i] = t.words[id]
		}
	}
	return strings.Join(words, " "), nil
}

// Count implements plugins.Tokenizer.
func (*Tokenizer) Count(_ context.Context, request *plugins.Request) (int, error) {
	count := len(request.GetTokenIds()) + text.Words(request.GetPrompt())
	for _, message := range request.GetMessages() {
		count += text.Words(message.GetContent())
	}
	return count, nil
}
