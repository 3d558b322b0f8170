package block

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	keptAnswerBytes = 4 << 10
	maxScores       = 64
	// queuedResults may wait for their checks before the load has to.
	queuedResults = 4096
)

// recorder checks answers and spools rows beside the load, so that a slow check delays no request.
type recorder struct {
	source  *workload.Source
	expect  *plugins.Expect
	secrets *launch.Secrets
	queue   chan load.Result
	workers sync.WaitGroup

	mu      sync.Mutex
	tallies map[string]tally
	err     error
}

// tally totals one lane's rows.
type tally struct {
	rows     uint32
	busyUs   int64
	work     scrape.Work
	counters *pb.Counters
}

func startRecorder(ctx context.Context, source *workload.Source, lane *pb.Lane, secrets *launch.Secrets,
	rows *rowGate, stop context.CancelCauseFunc,
) *recorder {
	r := &recorder{source: source, secrets: secrets, queue: make(chan load.Result, queuedResults), tallies: map[string]tally{}}
	r.expect, r.err = check.Parse([]byte(lane.ExpectJson))
	workers := 1
	if source.Description.GetChecks() {
		workers = 4
	}
	for range workers {
		r.workers.Go(func() {
			for result := range r.queue {
				if err := r.complete(ctx, result); err != nil {
					r.mu.Lock()
					r.err = cmp.Or(r.err, err)
					r.mu.Unlock()
					stop(err)
				}
				rows.add(ctx, result.Row)
			}
		})
	}
	return r
}

func (r *recorder) add(result load.Result) {
	row, work := result.Row, workOf(result.Row)
	r.mu.Lock()
	t := r.tallies[row.Lane]
	t.rows, t.busyUs, t.counters = t.rows+1, t.busyUs+row.EndUs, scrape.Add(t.counters, row.Counters)
	t.work.Requests, t.work.OutputTokens = t.work.Requests+work.Requests, t.work.OutputTokens+work.OutputTokens
	r.tallies[row.Lane] = t
	r.mu.Unlock()
	r.queue <- result
}

// finish waits for the rows to be spooled. Its error is the workload's.
func (r *recorder) finish() (map[string]tally, error) {
	close(r.queue)
	r.workers.Wait()
	return r.tallies, r.err
}

func (r *recorder) complete(ctx context.Context, result load.Result) (err error) {
	row, answer := result.Row, result.Exchange.Answer
	stream.Summarize(row, answer)
	// Twice the size is masked, so that the cut goes through no secret.
	kept := r.secrets.Mask(string(answer.Text[:min(len(answer.Text), 2*keptAnswerBytes)]))
	row.Answer = []byte(kept[:min(len(kept), keptAnswerBytes)])
	r.mu.Lock()
	broken := r.err != nil
	r.mu.Unlock()
	if row.Ok && !broken && ctx.Err() == nil {
		err = r.grade(ctx, result)
	}
	for _, field := range []*string{&row.Error, &row.CheckError, &row.RequestId} {
		*field = text.Clip(r.secrets.Mask(*field), 500)
	}
	return err
}

func (r *recorder) grade(ctx context.Context, result load.Result) error {
	row, exchange := result.Row, result.Exchange
	if expect := cmp.Or(exchange.Case.Expect, r.expect); expect != nil && result.Last {
		compiled, err := check.Compile(expect)
		if err != nil {
			return err
		}
		reason := compiled.Judge(exchange.Answer)
		if row.Passed = new(reason == nil); reason != nil {
			row.CheckError = reason.Error()
		}
	}
	grade, err := r.source.Check(ctx, exchange)
	if grade == nil || err != nil {
		return err
	}
	if grade.Passed != nil && (row.Passed == nil || *row.Passed) {
		if row.Passed = grade.Passed; !*grade.Passed {
			row.CheckError = grade.Reason
		}
	}
	for name, score := range grade.Scores {
		if math.IsNaN(score) || math.Abs(score) > 1e100 || name == "" || len(name) > 100 || len(grade.Scores) > maxScores {
			return fmt.Errorf("case %s has the score %.100q = %v; an answer has at most %d scores, each a finite number with a short name",
				row.CaseId, name, score, maxScores)
		}
	}
	row.Scores = grade.Scores
	return nil
}
