package filler

import (
	"context"

	"github.com/orchestrator/orchestrator/plugins"
)

const (
	// longWords is where a prompt begins to cost a tokenizer more than the call does.
	longWords = 4096
	// sampleWords leave a prompt its start, its end and whatever else is no filler.
	sampleWords = 256
	// leastConfirmed words must have been one token each, before any are taken to be.
	leastConfirmed = 200_000
)

// shortcut counts a long prompt as the same prompt with few words, and a token for each further word. To count all of
// it costs the server and the agent more than to send it.
type shortcut struct {
	// confirmed is the words of the prompts whose whole count has agreed.
	confirmed int
	// refuted is set for good once one has not.
	refuted bool
}

// countBuilt counts a request that build has made of so many words.
func (f *Filler) countBuilt(ctx context.Context, request *plugins.Request, build Build, words int) (int, error) {
	if words < longWords || f.shortcut.refuted {
		return f.count(ctx, request)
	}
	sample, err := f.count(ctx, &plugins.Request{Prompt: build.prompt(sampleWords)})
	predicted := sample + words - sampleWords
	if err != nil || f.shortcut.confirmed >= max(leastConfirmed, 2*words) {
		return predicted, err
	}
	count, err := f.count(ctx, request)
	f.shortcut.confirmed += words
	f.shortcut.refuted = count != predicted
	return count, err
}
