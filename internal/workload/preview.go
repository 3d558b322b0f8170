package workload

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxPreviewed = 10_000

// Preview draws the first of a lane's measured cases with no server, from files in dir. A word stands for a token.
func Preview(ctx context.Context, schedule *pb.Schedule, lane *pb.Lane, dir string) (*plugins.Description, []*plugins.Case, error) {
	source, err := Open(ctx, lane.Workload, Host{Dir: dir, Env: process.Environ()})
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	if err := source.Problems(); err != nil {
		return nil, nil, err
	}
	phase := Measured(lane)
	set, err := source.Draw(ctx, Seed(schedule, phase), min(Distinct(lane, phase, source.Shape), maxPreviewed), &wordTokenizer{})
	if err != nil {
		return nil, nil, source.Blame(err)
	}
	return source.Description, set.Cases, nil
}

type wordTokenizer struct {
	mu    sync.Mutex
	words []string
}

func (t *wordTokenizer) Tokenize(_ context.Context, text string) (ids []int32, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for word := range strings.FieldsSeq(text) {
		id := slices.Index(t.words, word)
		if id < 0 {
			id, t.words = len(t.words), append(t.words, word)
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

func (t *wordTokenizer) Detokenize(_ context.Context, ids []int32) (string, error) {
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

func (*wordTokenizer) Count(_ context.Context, request *plugins.Request) (int, error) {
	count := len(request.GetTokenIds()) + len(strings.Fields(request.GetPrompt()))
	for _, message := range request.GetMessages() {
		count += len(strings.Fields(message.GetContent()))
	}
	return count, nil
}
