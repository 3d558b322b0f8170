package filler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

// server has a template of five tokens, and takes two for a word of over four letters.
type server struct {
	plugins.Tokenizer
	err    error
	counts int
}

func (s *server) Tokenize(_ context.Context, text string) ([]int32, error) {
	var ids []int32
	for word := range strings.FieldsSeq(text) {
		ids = append(ids, make([]int32, 1+min(1, len(word)/5))...)
	}
	return ids, s.err
}

func (s *server) Count(ctx context.Context, request *plugins.Request) (int, error) {
	s.counts++
	ids, err := s.Tokenize(ctx, request.Prompt)
	return 5 + len(ids) + len(request.TokenIds), err
}

func newFiller(t *testing.T, tokenizer plugins.Tokenizer) (*Filler, func(int) string) {
	t.Helper()
	f, err := New(t.Context(), &plugins.Draw{Seed: 1, Tokenizer: tokenizer})
	Must(t, err)
	return f, func(words int) string { return f.Own(0, words) }
}

func TestFit(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		target, words int
	}{
		"the template counts":       {nil, 100, 95},
		"shorter than the template": {nil, 3, 1},
		"no tokenizer":              {plugins.ErrNoTokenizer, 100, 100},
	} {
		f, build := newFiller(t, &server{err: c.err})
		request, err := f.Fit(t.Context(), c.target, build)
		Must(t, err)
		Equal(t, name+": words", len(strings.Split(request.Prompt, " ")), c.words)
		Equal(t, name+": the length meant", int(request.PromptTokens), c.target)
	}
}

// letters takes a token for each character, so that no word is one.
type letters struct{ plugins.Tokenizer }

func (letters) Tokenize(_ context.Context, text string) ([]int32, error) {
	return make([]int32, len(text)), nil
}

func (letters) Count(_ context.Context, request *plugins.Request) (int, error) {
	return len(request.Prompt), nil
}

func TestFitComesNearWhereNoWordIsOneToken(t *testing.T) {
	f, build := newFiller(t, letters{})
	for _, target := range []int{200, 2000, 50} {
		request, err := f.Fit(t.Context(), target, build)
		Must(t, err)
		Near(t, "tokens", float64(len(request.Prompt)), float64(target), 4)
	}
}

func TestLaterPromptsNeedOneCount(t *testing.T) {
	tokenizer := &server{}
	f, build := newFiller(t, tokenizer)
	for _, target := range []int{100, 200, 300} {
		_, err := f.Fit(t.Context(), target, build)
		Must(t, err)
	}
	Equal(t, "counts", tokenizer.counts, 4)
}

func TestTokenIDsLeaveRoomForWhatIsAdded(t *testing.T) {
	f, build := newFiller(t, &server{})
	request, err := f.FitTokenIDs(t.Context(), 100, build)
	Must(t, err)
	Equal(t, "ids", len(request.TokenIds), 95)
}

// idsOnly takes token ids as a prompt, and has no tokenizer.
type idsOnly struct{ plugins.Tokenizer }

func (idsOnly) Tokenize(context.Context, string) ([]int32, error) { return nil, plugins.ErrNoTokenizer }

func (idsOnly) Count(_ context.Context, request *plugins.Request) (int, error) {
	return len(request.TokenIds), nil
}

func TestTokenIDsNeedNoTokenizer(t *testing.T) {
	f := &Filler{tokenizer: idsOnly{}, vocabulary: newVocabulary(commonWords)}
	var prompts [2][]int32
	for i := range prompts {
		build := func(words int) string { return f.Shared(0, 60) + f.Own(uint64(i), words-60) }
		request, err := f.FitTokenIDs(t.Context(), 100, build)
		Must(t, err)
		prompts[i] = request.TokenIds
		Equal(t, "ids", len(prompts[i]), 100)
		AtLeast(t, "the least id", slices.Min(prompts[i]), 300)
		AtMost(t, "the greatest id", slices.Max(prompts[i]), 999)
	}
	Equal(t, "the prefix is shared", slices.Equal(prompts[0][:60], prompts[1][:60]), true)
	Equal(t, "the rest is shared", slices.Equal(prompts[0][60:], prompts[1][60:]), false)
}

func TestALongerTextStartsWithTheShorter(t *testing.T) {
	f, _ := newFiller(t, &server{})
	Equal(t, "the start", f.Shared(3, 50)[:len(f.Shared(3, 20))], f.Shared(3, 20))
	Equal(t, "own text is shared", f.Own(3, 20) == f.Shared(3, 20), false)
}

func TestATokenizersFailureIsReturned(t *testing.T) {
	_, err := New(t.Context(), &plugins.Draw{Tokenizer: &server{err: context.DeadlineExceeded}})
	Says(t, fmt.Sprint(err), "deadline")
}
