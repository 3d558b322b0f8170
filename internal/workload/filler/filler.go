// Package filler writes random text of an exact length in tokens.
package filler

import (
	"context"
	"errors"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/plugins"
)

// Short common words are one token each in most vocabularies, and single letters in nearly all.
var commonWords = strings.Fields(`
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

const (
	// minVocabulary is the fewest words that still make prompts differ.
	minVocabulary = 8
	maxFitRounds  = 8
)

// BytesPerToken is the mean size of a word with its space.
var BytesPerToken = float64(len(strings.Join(commonWords, " "))+1) / float64(len(commonWords))

// paddedBytes holds any word with its space. A copy of a fixed size is one instruction.
const paddedBytes = 16

type paddedWord struct {
	bytes [paddedBytes]byte
	size  int
}

// vocabulary is the words in use, also in the form in which they are written.
type vocabulary struct {
	words  []string
	padded []paddedWord
	// meanBytes is rounded up.
	meanBytes int
}

var allWords = newVocabulary(commonWords)

func newVocabulary(words []string) vocabulary {
	v := vocabulary{words: words, padded: make([]paddedWord, len(words))}
	total := 0
	for i, word := range words {
		v.padded[i].size = copy(v.padded[i].bytes[:], " "+word)
		total += v.padded[i].size
	}
	v.meanBytes = (total + len(words) - 1) / len(words)
	return v
}

// Filler writes the text of one draw. Its words are one token each for the server at hand, so n words are n tokens and
// a prompt usually needs a single count to confirm.
type Filler struct {
	seed      uint64
	tokenizer plugins.Tokenizer
	vocabulary
	// estimate is set once the server is found to have no tokenizer.
	estimate *estimate
	// overhead is the tokens that the last prompt had besides its filler.
	overhead int
	// template is the chat template's tokens, once they have been asked for.
	template *int
	shortcut shortcut
}

// New asks the draw's tokenizer which words to use.
func New(ctx context.Context, draw *plugins.Draw) (*Filler, error) {
	f := &Filler{seed: draw.Seed, tokenizer: draw.Tokenizer, vocabulary: allWords}
	words, err := singleTokenWords(ctx, f.tokensOf, commonWords)
	switch {
	case errors.Is(err, plugins.ErrNoTokenizer):
		return f, f.calibrate(ctx, true)
	case err != nil:
		return nil, err
	case len(words) >= minVocabulary:
		f.vocabulary = newVocabulary(words)
	}
	return f, nil
}

// tokensOf counts words as they stand within a text.
func (f *Filler) tokensOf(ctx context.Context, words []string) (int, error) {
	const lead = "the"
	leadIDs, err := f.tokenizer.Tokenize(ctx, lead)
	if err != nil {
		return 0, err
	}
	ids, err := f.tokenizer.Tokenize(ctx, lead+" "+strings.Join(words, " "))
	return len(ids) - len(leadIDs), err
}

// singleTokenWords halves the list until each part is all single tokens, which is one question for most servers.
func singleTokenWords(
	ctx context.Context, tokensOf func(context.Context, []string) (int, error), words []string,
) ([]string, error) {
	tokens, err := tokensOf(ctx, words)
	switch {
	case err != nil:
		return nil, err
	case tokens == len(words):
		return words, nil
	case len(words) == 1:
		return nil, nil
	}
	first, firstErr := singleTokenWords(ctx, tokensOf, words[:len(words)/2])
	second, secondErr := singleTokenWords(ctx, tokensOf, words[len(words)/2:])
	return slices.Concat(first, second), errors.Join(firstErr, secondErr)
}

// Own returns n words for one case, each after a space. With the same key, a longer text starts with the shorter.
func (f *Filler) Own(key uint64, n int) string { return f.text(f.seed, key, n) }

// Shared is Own for the prefixes that cases share, whose keys are apart from the cases'.
func (f *Filler) Shared(key uint64, n int) string { return f.text(^f.seed, key, n) }

func (f *Filler) text(seed, key uint64, n int) string {
	random := rand.New(rand.NewPCG(seed, key))
	var text strings.Builder
	text.Grow(max(0, n) * f.meanBytes)
	var batch [512]byte
	filled := 0
	for range n {
		if filled+paddedBytes > len(batch) {
			text.Write(batch[:filled])
			filled = 0
		}
		word := &f.padded[random.IntN(len(f.padded))]
		*(*[paddedBytes]byte)(batch[filled:]) = word.bytes
		filled += word.size
	}
	text.Write(batch[:filled])
	return text.String()
}

// Build makes a prompt that has so many words of filler. A space at its start is dropped.
type Build func(words int) string

func (b Build) prompt(words int) string { return strings.TrimPrefix(b(words), " ") }

// Fit finds the number of words at which the prompt has target tokens, or comes as near as it can.
func (f *Filler) Fit(ctx context.Context, target int, build Build) (*plugins.Request, error) {
	var best *plugins.Request
	var bestMiss int
	var previous attempt
	words := max(1, target-f.overhead)
	for range maxFitRounds {
		request := &plugins.Request{Prompt: build.prompt(words), PromptTokens: uint32(target)}
		count, err := f.countBuilt(ctx, request, build, words)
		if err != nil {
			return nil, err
		}
		if miss := max(count-target, target-count); best == nil || miss < bestMiss {
			best = request
			bestMiss = miss
			f.overhead = count - words
		}
		current := attempt{words: words, tokens: count}
		words = current.nextWords(previous, target)
		if words == current.words {
			break
		}
		previous = current
	}
	return best, nil
}

// attempt is what a prompt of so many words came to.
type attempt struct{ words, tokens int }

// nextWords follows the line through two attempts to the target. A word is taken for one token until there are two,
// which show a vocabulary where it is more.
func (a attempt) nextWords(previous attempt, target int) int {
	tokensPerWord := 1.0
	if previous.words > 0 {
		tokensPerWord = max(1, float64(a.tokens-previous.tokens)/float64(a.words-previous.words))
	}
	return max(1, a.words+int(math.Round(float64(target-a.tokens)/tokensPerWord)))
}

func (f *Filler) count(ctx context.Context, request *plugins.Request) (int, error) {
	if f.estimate == nil {
		count, err := f.tokenizer.Count(ctx, request)
		if !errors.Is(err, plugins.ErrNoTokenizer) {
			return count, err
		}
		if err := f.calibrate(ctx, false); err != nil {
			return 0, err
		}
	}
	return f.estimate.count(request.GetPrompt()), nil
}

// FitTokenIDs is Fit for a prompt that is sent as token ids, which can simply be cut.
func (f *Filler) FitTokenIDs(ctx context.Context, target int, build Build) (*plugins.Request, error) {
	ids, err := f.tokenIDs(ctx, build.prompt(target))
	if err != nil {
		return nil, err
	}
	countOfOne, err := f.tokenizer.Count(ctx, &plugins.Request{TokenIds: ids[:min(1, len(ids))]})
	if err != nil {
		return nil, err
	}
	nonceTokens := countOfOne - 1
	kept := min(len(ids), max(1, target-nonceTokens))
	return &plugins.Request{TokenIds: ids[:kept], PromptTokens: uint32(target)}, nil
}

// Ids in this range are ordinary tokens in any vocabulary: past its special tokens and its single bytes.
const (
	firstOrdinaryID = 300
	ordinaryIDs     = 700
)

// tokenIDs gives each word an id of its own where the server has no tokenizer, so that shared prefixes stay shared.
func (f *Filler) tokenIDs(ctx context.Context, text string) ([]int32, error) {
	ids, err := f.tokenizer.Tokenize(ctx, text)
	if !errors.Is(err, plugins.ErrNoTokenizer) {
		return ids, err
	}
	for word := range strings.FieldsSeq(text) {
		ids = append(ids, int32(firstOrdinaryID+crc32.ChecksumIEEE([]byte(word))%ordinaryIDs))
	}
	return ids, nil
}
