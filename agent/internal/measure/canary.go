package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"sync"
	"sync/atomic"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// bytesPerToken errs on the side of a short prompt, for a server that counts none.
const bytesPerToken = 6

// traffic is what a launch's measured phases have shown of the plan's requests, for the canary to be like them.
type traffic struct {
	mu sync.Mutex
	// lane is the first whose requests went through the chat template, or else the first that generated at all.
	lane     *pb.Lane
	endpoint pb.Endpoint
	longest  canary.Longest
	streams  int
}

func (t *traffic) note(lane *pb.Lane, result load.Result) {
	row, request := result.Row, result.Exchange.Request
	endpoint := engine.Endpoint(lane, request)
	if !engine.Generates(endpoint) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lane == nil || t.endpoint == pb.Endpoint_ENDPOINT_COMPLETIONS && endpoint != t.endpoint {
		t.lane = lane
		t.endpoint = endpoint
	}
	tokens := int(cmp.Or(row.AskedPromptTokens, row.GetPromptTokens()))
	if tokens == 0 {
		tokens = len(engine.Text(request)) / bytesPerToken
	}
	if row.Ok && tokens > t.longest.PromptTokens {
		t.longest = canary.Longest{PromptTokens: tokens, OutputTokens: int(row.MaxTokens)}
	}
}

func (t *traffic) noteStreams(inFlight int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams = max(t.streams, inFlight)
}

// canaryRun is the canary of one launch.
type canaryRun struct {
	*Session
	lane *pb.Lane
	// thinks is set once the first answer has shown that the server does, and hangs once a request has timed out.
	thinks bool
	hangs  atomic.Bool
}

// askCanary sends the block's questions and records the answers. The block's first launch sizes them for all.
func (s *Session) askCanary(ctx context.Context) {
	if !s.schedule.Canary || s.discarded || s.traffic.lane == nil {
		return
	}
	if s.Turns != nil {
		s.Turns.AwaitCanary(ctx)
	}
	if s.block.questions == nil {
		s.block.questions = canary.Questions(s.schedule.Seed, int(s.block.Assignment.Block.Number), s.traffic.longest)
	}
	run := &canaryRun{Session: s, lane: s.traffic.canaryLane()}
	rows := make([]*pb.Row, len(s.block.questions))
	s.closeCalls()
	rows[0] = run.ask(ctx, 0)
	run.thinks = canary.Thinks(rows[0])

	var streams sync.WaitGroup
	free := make(chan struct{}, min(max(1, s.traffic.streams), canary.MaxStreams))
	for at := 1; at < len(rows); at++ {
		free <- struct{}{}
		streams.Go(func() {
			rows[at] = run.ask(ctx, at)
			<-free
		})
	}
	streams.Wait()
	s.closeStreams()
	if ctx.Err() == nil {
		s.Sink.Record(&pb.Record{Body: &pb.Record_Canary{Canary: &pb.Canary{Rows: rows}}})
	}
}

// canaryLane keeps those of a lane's fields that choose the model and its template. The others shape its own answers.
func (t *traffic) canaryLane() *pb.Lane {
	// The plan has been checked, so this parses.
	ofLane, _ := jsonobject.Parse(t.lane.RequestJson)
	fields := jsonobject.Object{"temperature": json.RawMessage("0"), "ignore_eos": json.RawMessage("null")}
	for _, name := range []string{"model", "chat_template_kwargs", "reasoning_effort", "reasoning"} {
		if ofLane[name] != nil {
			fields[name] = ofLane[name]
		}
	}
	return &pb.Lane{Endpoint: t.endpoint, Cache: pb.Cache_CACHE_AS_IS, RequestJson: string(jsonobject.Encode(fields))}
}

// ask sends one of the block's questions, which go to the replicas in turn.
func (r *canaryRun) ask(ctx context.Context, at int) *pb.Row {
	question := r.block.questions[at]
	server := r.takers[at%len(r.takers)]
	tokens := canary.AnswerTokens
	if r.thinks {
		tokens = min(canary.ThinkingTokens, cmp.Or(question.Room, canary.ThinkingTokens))
	}
	lane := server.LimitedTo(tokens, r.lane)
	lane.Divergence = question.Kind == canary.Open
	request := &plugins.Request{Prompt: question.Prompt}
	if lane.Endpoint == pb.Endpoint_ENDPOINT_COMPLETIONS {
		request.Prompt = canary.AsText(question.Prompt)
	}
	encoded := server.Encode(lane, request, "")
	row := &pb.Row{CaseId: question.ID, Category: string(question.Kind), Turn: 1, MaxTokens: encoded.MaxTokens}
	answer := &plugins.Answer{}
	if r.hangs.Load() {
		// Each further question would wait for request_timeout too.
		stream.Fail(row, os.ErrDeadlineExceeded)
	} else {
		_, reply := server.Client.Connect(ctx).Send(encoded.Request, row)
		answer = reply.Answer
	}
	if row.Cause == pb.Cause_CAUSE_TIMEOUT {
		r.hangs.Store(true)
	}
	row.Passed = question.Score(row, answer)
	summarize(row, answer, r.block.Masker)
	mask(row, r.block.Masker)
	return row
}
