package filler

import (
	"context"

	"github.com/orchestrator/orchestrator/plugins"
)

// Vocabulary returns the words that the text is made of, for writing more of it after the draw.
func (f *Filler) Vocabulary() []string { return f.words }

// Count returns the tokens of a prompt as the lane sends it, or an estimate where the server has no tokenizer.
func (f *Filler) Count(ctx context.Context, prompt string) (int, error) {
	return f.count(ctx, &plugins.Request{Prompt: prompt})
}
