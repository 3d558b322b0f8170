package load

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// caller sends requests one after another: those of a stream's cases, or of one sub-session.
type caller struct {
	*runner
	// conn is open already for the next request, or nil.
	conn  Conn
	round int
	// due is the scheduled time of the next request, in an open loop.
	due    time.Time
	capped bool
	// lastEnd is when the previous response ended, or the think time after it.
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

// play sends a case once for each lane, with all its sub-sessions.
func (c *caller) play(ctx context.Context, j job) {
	if places := c.Sessions.places; places != nil {
		select {
		case <-places:
			defer func() { places <- struct{}{} }()
		case <-ctx.Done():
			return
		}
	}
	for _, lane := range c.Lanes {
		t := &tree{job: j, lane: lane}
		c.playTurns(ctx, session{tree: t, Case: j.testCase, category: j.testCase.Category}, j.opening)
		c.lastEnd = later(c.lastEnd, t.all.wait())
		if ctx.Err() != nil {
			return
		}
	}
}

// playTurns sends a session to its last turn, or until a turn fails or the phase ends.
func (c *caller) playTurns(ctx context.Context, s session, encoded engine.Encoded) {
	request := s.Request
	for turn := uint32(1); ; turn++ {
		row := c.newRow(s, turn, request, encoded)
		if !c.think(ctx, row, s.tree.replica) {
			return
		}
		answer := c.send(ctx, s.tree.replica, encoded.Request, row)
		if cutOff(row, ctx.Err() != nil) {
			return
		}
		exchange := &plugins.Exchange{Case: s.Case, Turn: turn, Request: request, Answer: answer}
		request = nil
		if row.Ok && s.Conversation {
			request = c.nextTurn(ctx, s, exchange)
		}
		row.FollowUps = uint32(cases.FollowUps(request))
		c.Done(Result{Row: row, Exchange: exchange, Last: !cases.Sends(request)})
		c.playSubSessions(ctx, s, turn, request.GetSubSessions())
		if !cases.Sends(request) {
			return
		}
		encoded = c.encodeTurn(s.tree.job, s.path, request)
	}
}

func (c *caller) newRow(s session, turn uint32, request *plugins.Request, encoded engine.Encoded) *pb.Row {
	row := &pb.Row{
		Lane: s.tree.lane, Phase: c.Name, CaseId: s.id(), Turn: turn, Category: s.category,
		Round: uint32(c.round), RequestSha256: encoded.SHA256, AskedPromptTokens: request.PromptTokens,
		AskedCompletionTokens: encoded.FixedOutput, MaxTokens: encoded.MaxTokens,
		ReusableTokens: request.ReusableTokens,
	}
	if !c.Sessions.SkipThinkTime {
		row.DelayUs = request.DelayUs
	}
	if s.depth > 0 {
		row.RootCaseId = s.tree.caseID()
	}
	return row
}

// cutOff reports whether a request failed because the phase was stopped, and so says nothing about the server. An
// error that the server itself sent is its own.
func cutOff(row *pb.Row, stopped bool) bool {
	answered := row.Ok || row.Cause == pb.Cause_CAUSE_SERVER_ERROR || row.Cause == pb.Cause_CAUSE_REJECTED
	return stopped && !answered
}

func (c *caller) nextTurn(ctx context.Context, s session, exchange *plugins.Exchange) *plugins.Request {
	// The next prompt is about as long as the last.
	stream.Yield(proto.Size(exchange.Request))
	request, err := c.Next(ctx, exchange)
	if err == nil {
		followUps := s.tree.followUps.Add(int64(cases.FollowUps(request)))
		err = cases.CheckGrowth(cases.Place{Depth: s.depth, Turn: exchange.Turn, FollowUps: int(followUps)}, request)
	}
	if err != nil {
		c.fail(fmt.Errorf("conversation %s, after turn %d: %w", s.id(), exchange.Turn, err))
		return nil
	}
	return request
}

// dropConn gives up a connection that was opened ahead, before a wait in which the server might close it.
func (c *caller) dropConn() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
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
	row.SentUnixUs = sent.UnixMicro()
	if !c.due.IsZero() {
		row.LatenessUs = new(max(0, sent.Sub(c.due).Microseconds()))
		row.Capped = c.capped
	}
	c.due = time.Time{}
	c.lastEnd = ended
	c.lastFailed = !row.Ok
	return reply.Answer
}
