package load

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxTurns = workload.MaxTurns

// caller sends cases one after another.
type caller struct {
	*runner
	// conn is open already for the next request, or nil.
	conn  Conn
	round int
	// due is the scheduled time of the next request, in an open loop.
	due    time.Time
	capped bool
	// lastEnd is when the previous response ended.
	lastEnd    time.Time
	lastFailed bool
}

// caseID tells apart the sendings of a case that goes round more than once.
func (j job) caseID() string {
	if j.cycle == 0 {
		return j.testCase.Id
	}
	return j.testCase.Id + "#" + strconv.Itoa(j.cycle+1)
}

// play sends a case once for each lane.
func (c *caller) play(ctx context.Context, j job) {
	for _, lane := range c.Lanes {
		if !c.playTurns(ctx, j, lane) {
			return
		}
	}
}

// playTurns sends a case to its last turn, and reports whether it got there before the phase was stopped.
func (c *caller) playTurns(ctx context.Context, j job, lane string) bool {
	request := j.testCase.Request
	encoded := j.opening
	for turn := uint32(1); ; turn++ {
		row := &pb.Row{
			Lane: lane, Phase: c.Name, CaseId: j.caseID(), Turn: turn, Category: j.testCase.Category,
			Round: uint32(c.round), RequestSha256: encoded.SHA256, AskedPromptTokens: request.PromptTokens,
			AskedCompletionTokens: encoded.FixedOutput, MaxTokens: encoded.MaxTokens,
		}
		answer := c.send(ctx, j.replica, encoded.Request, row)
		if cutOff(row, ctx.Err() != nil) {
			return false
		}
		exchange := &plugins.Exchange{Case: j.testCase, Turn: turn, Request: request, Answer: answer}
		request = nil
		if row.Ok && j.testCase.Conversation {
			request = c.nextTurn(ctx, exchange)
		}
		c.Done(Result{Row: row, Exchange: exchange, Last: request == nil})
		if request == nil {
			return true
		}
		encoded = c.Encode(request, j.cycle, j.replica)
	}
}

// cutOff reports whether a request failed because the phase was stopped, and so says nothing about the server. An
// error that the server itself sent is its own.
func cutOff(row *pb.Row, stopped bool) bool {
	answered := row.Ok || row.Cause == pb.Cause_CAUSE_SERVER_ERROR || row.Cause == pb.Cause_CAUSE_REJECTED
	return stopped && !answered
}

func (c *caller) nextTurn(ctx context.Context, exchange *plugins.Exchange) *plugins.Request {
	request, err := c.Next(ctx, exchange)
	if request != nil && exchange.Turn == maxTurns {
		err = fmt.Errorf("conversation %s is past the limit of %d turns", exchange.Case.Id, maxTurns)
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	return request
}

func (c *caller) send(ctx context.Context, replica int, request stream.Request, row *pb.Row) *plugins.Answer {
	conn := c.conn
	c.conn = nil
	if conn == nil {
		conn = c.Transport.Connect(ctx, replica)
	}
	if len(c.Replicas) > 0 {
		row.Replica = c.Replicas[replica]
	}
	c.noteSend()
	sent, reply := conn.Send(request, row)
	ended := sent.Add(time.Duration(row.EndUs) * time.Microsecond)
	c.noteEnd(c.lastEnd, sent, ended)

	row.StartUs = max(0, sent.Sub(c.origin).Microseconds())
	if !c.due.IsZero() {
		row.LatenessUs = new(max(0, sent.Sub(c.due).Microseconds()))
		row.Capped = c.capped
	}
	c.due = time.Time{}
	c.lastEnd = ended
	c.lastFailed = !row.Ok
	return reply.Answer
}
