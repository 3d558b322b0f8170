package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"

	"github.com/orchestrator/orchestrator/plugins"
)

// Short common words are one token each in most vocabularies, and single letters in nearly all.
var fillerWords = strings.Fields(`
	about air all also and animal answer area back base bed best big bird black blue board boat body book both box
	bring build call car care carry case change child city class clear close cold color come common corn country cover
	cross cut dark day deep dog door down draw dry early earth east eat edge end even eye face fall family far farm
	fast field find fire first fish floor fly food foot form free friend front full game garden give glass gold good
	great green ground group grow half hand hard head hear heat help high hill hold home horse hot hour house ice idea
	iron island keep kind king know lake land large last late learn leave left letter life light line list little live
	long look low make map mark market metal mile milk mind money moon morning move music name near new next night
	north note number ocean oil old open order page paper part pass path people pick picture place plan plant play
	point power quick rain read ready red rest right ring river road rock room round run salt sand school sea season
	send shape ship short show side sign simple sky sleep slow small snow soft song sound south space spring stand
	star start step stone stop story street strong summer sun table take talk team time top town track train tree
	true turn under valley voice walk wall warm watch water wave way week west wheel white wide wind window winter
	wood word work world write year young
	a b c d e f g h i j k l m n o p q r s t u v w x y z`)

// filler writes text of an exact length. Its words are one token each for the server at hand, so n words are n tokens
// and a prompt usually needs a single count to confirm.
type filler struct {
	tokenizer plugins.Tokenizer
	words     []string
	// estimated is set when the server has no tokenizer. Words then stand for tokens, and the analysis flags the difference.
	estimated bool
	// overhead is the tokens that the last prompt had besides its filler.
	overhead int
}

func newFiller(ctx context.Context, tokenizer plugins.Tokenizer) (*filler, error) {
	f := &filler{tokenizer: tokenizer}
	var err error
	if f.words, err = singleTokenWords(ctx, tokenizer, fillerWords); errors.Is(err, plugins.ErrNoTokenizer) {
		f.words, f.estimated, err = fillerWords, true, nil
	}
	if len(f.words) < 8 {
		f.words = fillerWords
	}
	return f, err
}

// singleTokenWords halves the list until each part is all single tokens, which is one question for most servers.
func singleTokenWords(ctx context.Context, tokenizer plugins.Tokenizer, words []string) ([]string, error) {
	const lead = "the"
	base, err := tokenizer.Tokenize(ctx, lead)
	if err != nil {
		return nil, err
	}
	ids, err := tokenizer.Tokenize(ctx, lead+" "+strings.Join(words, " "))
	switch {
	case err != nil || len(ids)-len(base) == len(words):
		return words, err
	case len(words) == 1:
		return nil, nil
	}
	first, firstErr := singleTokenWords(ctx, tokenizer, words[:len(words)/2])
	second, secondErr := singleTokenWords(ctx, tokenizer, words[len(words)/2:])
	return append(first[:len(first):len(first)], second...), errors.Join(firstErr, secondErr)
}

// text returns n words, each after a space. With the same seed and stream, a longer text starts with the shorter.
func (f *filler) text(seed, stream uint64, n int) string {
	random := rand.New(rand.NewPCG(seed, stream))
	var text strings.Builder
	for range n {
		text.WriteByte(' ')
		text.WriteString(f.words[random.IntN(len(f.words))])
	}
	return text.String()
}

// fit finds the number of filler words at which build's prompt has target tokens, or as few as it can have.
func (f *filler) fit(ctx context.Context, target int, build func(words int) string) (*plugins.Request, error) {
	var request *plugins.Request
	for range 6 {
		words := max(1, target-f.overhead)
		request = &plugins.Request{Prompt: build(words), PromptTokens: uint32(target)}
		count, err := f.count(ctx, request)
		if err != nil {
			return nil, err
		}
		if f.overhead = count - words; count == target || words == 1 && count > target {
			break
		}
	}
	return request, nil
}

func (f *filler) count(ctx context.Context, request *plugins.Request) (int, error) {
	if !f.estimated {
		if count, err := f.tokenizer.Count(ctx, request); !errors.Is(err, plugins.ErrNoTokenizer) {
			return count, err
		}
	}
	return len(strings.Fields(request.GetPrompt())), nil
}

// asTokenIDs turns a prompt into ids, cut to the length that it was meant to have.
func (f *filler) asTokenIDs(ctx context.Context, prompt string, target int) (*plugins.Request, error) {
	ids, err := f.tokenizer.Tokenize(ctx, prompt)
	if err != nil {
		return nil, err
	}
	one, err := f.tokenizer.Count(ctx, &plugins.Request{TokenIds: ids[:min(1, len(ids))]})
	if err != nil {
		return nil, err
	}
	nonce := one - 1
	return &plugins.Request{TokenIds: ids[:min(len(ids), max(1, target-nonce))], PromptTokens: uint32(target)}, nil
}
