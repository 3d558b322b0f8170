package measure

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/plugins"
)

var errNoServerYet = errors.New("no server is running yet")

// tokenizerAnswers keeps what the first server said, so that all arms are sent the same text.
type tokenizerAnswers struct {
	mu    sync.Mutex
	known map[[sha256.Size]byte]tokenizerAnswer
	// bytes is about what known takes.
	bytes int
	// fault says why some of the answers are estimates, if they are.
	fault string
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
}

type rememberingTokenizer struct {
	answers *tokenizerAnswers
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
	key := sha256.Sum256(question)
	answer, ok := t.answers.known[key]
	if ok {
		return answer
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
		t.answers.known = map[[sha256.Size]byte]tokenizerAnswer{}
	}
	t.answers.known[key] = answer
	t.answers.bytes += answerOverhead + 4*len(answer.ids) + len(answer.text)
	return answer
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
