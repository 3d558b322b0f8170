package measure

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	keptVectorBytes  = 256
	keptAnswerBytes  = 4 << 10
	keptMessageBytes = 500
	maxScores        = 64
	// checkWorkers is how many answers at a time go to a workload that checks them.
	checkWorkers = 4
	// queuedResults may wait for their checks before the load has to.
	queuedResults = 4096
	// queuedBytes bounds the requests and answers that wait with them.
	queuedBytes = 64 << 20
)

// recorder checks answers and spools rows beside the load, so that a slow check delays no request.
type recorder struct {
	source  *workload.Source
	secrets *credential.Masker
	emit    func(context.Context, *pb.Row)
	// stopLoad is told when the workload fails.
	stopLoad context.CancelCauseFunc

	// expect is the lane's check, for cases that bring none.
	expect  *plugins.Expect
	queue   chan queued
	room    *semaphore.Weighted
	workers sync.WaitGroup

	mu      sync.Mutex
	tallies map[string]tally
	err     error
}

// queued is a result with the room that it takes.
type queued struct {
	load.Result
	bytes int64
}

// tally totals one lane's rows.
type tally struct {
	rows     uint32
	busyUs   int64
	work     scrape.Work
	counters *pb.Counters
	// quotesEmpty is set once a later turn has quoted an answer with nothing in it.
	quotesEmpty bool
}

func (r *recorder) start(ctx context.Context, lane *pb.Lane) {
	r.queue = make(chan queued, queuedResults)
	r.room = semaphore.NewWeighted(queuedBytes)
	r.tallies = map[string]tally{}
	r.expect, r.err = check.Parse([]byte(lane.ExpectJson))
	workers := 1
	if r.source.Description.GetChecks() {
		workers = checkWorkers
	}
	for range workers {
		r.workers.Go(func() {
			for next := range r.queue {
				r.complete(ctx, next.Result)
				r.emit(ctx, next.Row)
				r.room.Release(next.bytes)
			}
		})
	}
}

// add takes how the server's counters changed for the request, where they were read after it.
func (r *recorder) add(result load.Result, changes *pb.Counters) {
	r.count(result, changes)
	exchange := result.Exchange
	if !r.source.Description.GetChecks() {
		// Only a workload's own check reads the request.
		result.Exchange = &plugins.Exchange{Case: &plugins.Case{Expect: exchange.Case.Expect}, Answer: exchange.Answer}
	}
	bytes := min(int64(proto.Size(result.Exchange)), queuedBytes)
	// With this context it cannot fail, and the workers go on until the queue is closed.
	_ = r.room.Acquire(context.Background(), bytes)
	r.queue <- queued{Result: result, bytes: bytes}
}

func (r *recorder) count(result load.Result, changes *pb.Counters) {
	row := result.Row
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tallies[row.Lane]
	t.rows++
	t.busyUs += row.DelayUs + row.EndUs
	t.counters = scrape.Add(t.counters, changes)
	t.work.Add(workOf(row))
	t.quotesEmpty = t.quotesEmpty || quotesEmptyAnswer(result.Exchange)
	r.tallies[row.Lane] = t
}

// finish waits for the rows to be spooled. Its error is the workload's.
func (r *recorder) finish() (map[string]tally, error) {
	close(r.queue)
	r.workers.Wait()
	return r.tallies, r.err
}

func (r *recorder) fail(err error) {
	r.mu.Lock()
	r.err = cmp.Or(r.err, err)
	r.mu.Unlock()
	r.stopLoad(err)
}

func (r *recorder) hasFailed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err != nil
}

// complete adds to a row what takes too long for the load loop, and masks it.
func (r *recorder) complete(ctx context.Context, result load.Result) {
	row := result.Row
	summarize(row, result.Exchange.Answer, r.secrets)
	if row.Ok && !r.hasFailed() && ctx.Err() == nil {
		if err := r.grade(ctx, result); err != nil {
			r.fail(err)
		}
	}
	mask(row, r.secrets)
}

func summarize(row *pb.Row, answer *plugins.Answer, secrets *credential.Masker) {
	// Only vectors come hashed. They are long and many, and their start is enough to know them by.
	isVectors := row.OutputSha256 != nil
	stream.Summarize(row, answer)
	row.Answer = keptAnswer(answer.Text, secrets)
	if isVectors {
		row.Answer = row.Answer[:min(len(row.Answer), keptVectorBytes)]
	}
}

// mask covers every text of a row that a server or a workload wrote.
func mask(row *pb.Row, secrets *credential.Masker) {
	fields := []*string{&row.Error, &row.CheckError, &row.RequestId, &row.FinishReason}
	if other := row.OtherModel; other != nil {
		fields = append(fields, &other.Asked, &other.Answered)
	}
	if unread := row.UnreadField; unread != nil {
		fields = append(fields, &unread.Path)
	}
	for _, field := range fields {
		*field = text.Clip(secrets.Mask(*field), keptMessageBytes)
	}
	for name, value := range row.Recorded {
		row.Recorded[name] = text.Clip(secrets.Mask(value), keptMessageBytes)
	}
}

// keptAnswer masks twice what it keeps, so that the cut goes through no secret.
func keptAnswer(answer []byte, secrets *credential.Masker) []byte {
	masked := secrets.Mask(string(answer[:min(len(answer), 2*keptAnswerBytes)]))
	return []byte(masked[:min(len(masked), keptAnswerBytes)])
}

func (r *recorder) grade(ctx context.Context, result load.Result) error {
	expect := cmp.Or(result.Exchange.Case.Expect, r.expect)
	if expect != nil && result.Last {
		compiled, err := check.Compile(expect)
		if err != nil {
			return err
		}
		reason := compiled.Judge(result.Exchange.Answer)
		result.Row.Passed = new(reason == nil)
		if reason != nil {
			result.Row.CheckError = reason.Error()
		}
	}
	grade, err := r.source.Check(ctx, result.Exchange)
	if grade == nil || err != nil {
		return err
	}
	return applyGrade(result.Row, grade)
}

// applyGrade adds a workload's judgement. A row passes only if every check passes it.
func applyGrade(row *pb.Row, grade *plugins.Grade) error {
	alreadyFailed := row.Passed != nil && !*row.Passed
	if grade.Passed != nil && !alreadyFailed {
		row.Passed = grade.Passed
		if !*grade.Passed {
			row.CheckError = grade.Reason
		}
	}
	for name, score := range grade.Scores {
		if !isUsableScore(name, score) || len(grade.Scores) > maxScores {
			return fmt.Errorf("case %s has the score %.100q = %v; an answer has at most %d scores, "+
				"each a finite number with a short name", row.CaseId, name, score, maxScores)
		}
	}
	row.Scores = grade.Scores
	return nil
}

func isUsableScore(name string, score float64) bool {
	return math.Abs(score) <= 1e100 && name != "" && len(name) <= 100
}
