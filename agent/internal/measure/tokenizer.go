package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	workloadv1 "github.com/orchestrator/orchestrator/proto/workload/v1"
)

var errNoServerYet = errors.New("no server is running yet")

// tokenizerAnswers keeps what the first server said, so that all arms are sent the same text.
type tokenizerAnswers struct {
	mu    sync.Mutex
	known map[questionKey]tokenizerAnswer
	// bytes is about what the answers take, here or on disk.
	bytes int
	// fault says why some of the answers are estimates, if they are.
	fault string
}

// questionKey has 128 bits. It never leaves the process, so it needs no slow, cryptographic hash.
type questionKey [2]uint64

var keySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(question []byte) questionKey {
	return questionKey{maphash.Bytes(keySeeds[0], question), maphash.Bytes(keySeeds[1], question)}
}

const (
	answerOverhead = 150
	// keptAnswersBytes is the most that an agent holds for an experiment between its blocks.
	keptAnswersBytes = 512 << 10
)

func (a *tokenizerAnswers) forgetIfLarge() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bytes > keptAnswersBytes {
		a.known = nil
		a.bytes = 0
	}
}

type tokenizerAnswer struct {
	ids   []int32
	text  string
	count int
	// err is nil or ErrNoTokenizer.
	err error
	// stored has ids and text in their place, once the answers are too large to be kept between blocks.
	stored *casefile.Entry
}

type rememberingTokenizer struct {
	answers *tokenizerAnswers
	file    *casefile.File
	framing string
	// live is nil before a launch.
	live *engine.Tokenizer
	// failure is noted here as well as returned, since a workload may hide it. The answers' lock guards it.
	failure error
}

func (t *rememberingTokenizer) firstFailure() error {
	t.answers.mu.Lock()
	defer t.answers.mu.Unlock()
	return t.failure
}

func (t *rememberingTokenizer) ask(question []byte, live func(*tokenizerAnswer)) tokenizerAnswer {
	t.answers.mu.Lock()
	defer t.answers.mu.Unlock()
	key := keyOf(question)
	answer, ok := t.answers.known[key]
	if ok {
		return t.restore(answer)
	}
	if t.live == nil {
		answer.err = errNoServerYet
	} else {
		live(&answer)
	}
	if answer.err != nil && !errors.Is(answer.err, plugins.ErrNoTokenizer) {
		t.failure = cmp.Or(t.failure, answer.err)
		return answer
	}
	if t.answers.known == nil {
		t.answers.known = map[questionKey]tokenizerAnswer{}
	}
	t.answers.bytes += answerOverhead + 4*len(answer.ids) + len(answer.text)
	t.answers.known[key] = t.store(answer)
	return answer
}

// store uses the block's file only once forgetIfLarge is sure to forget the answer with the block.
func (t *rememberingTokenizer) store(answer tokenizerAnswer) tokenizerAnswer {
	if t.answers.bytes <= keptAnswersBytes || len(answer.ids)+len(answer.text) == 0 {
		return answer
	}
	entry, err := t.file.Put(&workloadv1.TokenizerReply{Ids: answer.ids, Text: answer.text})
	if err != nil {
		t.failure = cmp.Or(t.failure, err)
		return answer
	}
	return tokenizerAnswer{stored: &entry}
}

func (t *rememberingTokenizer) restore(answer tokenizerAnswer) tokenizerAnswer {
	if answer.stored == nil {
		return answer
	}
	reply := &workloadv1.TokenizerReply{}
	err := answer.stored.Read(reply)
	t.failure = cmp.Or(t.failure, err)
	return tokenizerAnswer{ids: reply.Ids, text: reply.Text, err: err}
}

func (t *rememberingTokenizer) Tokenize(ctx context.Context, text string) ([]int32, error) {
	answer := t.ask([]byte("tokenize "+text), func(a *tokenizerAnswer) {
		a.ids, a.err = t.live.Tokenize(ctx, text)
	})
	return answer.ids, answer.err
}

func (t *rememberingTokenizer) Detokenize(ctx context.Context, ids []int32) (string, error) {
	answer := t.ask(fmt.Append(nil, "detokenize ", ids), func(a *tokenizerAnswer) {
		a.text, a.err = t.live.Detokenize(ctx, ids)
	})
	return answer.text, answer.err
}

func (t *rememberingTokenizer) Count(ctx context.Context, request *plugins.Request) (int, error) {
	question, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte("count "+t.framing), request)
	if err != nil {
		return 0, err
	}
	answer := t.ask(question, func(a *tokenizerAnswer) { a.count, a.err = t.live.Count(ctx, request) })
	return answer.count, answer.err
}

func (t *rememberingTokenizer) CountByUsage(ctx context.Context, prompt string) (int, error) {
	answer := t.ask([]byte("usage "+t.framing+prompt), func(a *tokenizerAnswer) {
		a.count, a.err = t.live.CountByUsage(ctx, prompt)
	})
	return answer.count, answer.err
}
