// Package plugintest tests a workload as an agent would use it, over gRPC, with no server and no plan.
package plugintest

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/remote"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
)

// Harness drives one workload with one set of settings. Its methods fail the test on an error.
type Harness struct {
	// Tokenizer answers the workload's questions. The default takes each word for a token.
	Tokenizer plugins.Tokenizer

	t        testing.TB
	workload plugins.Workload
	settings string
}

// New serves the workload until the test ends. Settings are the plan's `with`, as a JSON object.
func New(t testing.TB, workload plugins.Workload, settings string) *Harness {
	t.Helper()
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(plugins.MaxMessageBytes))
	plugins.Register(server, workload)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn, err := grpc.NewClient("passthrough:///plugin",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
	h := &Harness{Tokenizer: &words.Tokenizer{}, t: t, settings: settings}
	h.must("connecting", err)
	t.Cleanup(func() { conn.Close() })
	h.workload = remote.New(conn, time.Minute)
	return h
}

func (h *Harness) must(doing string, err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%s: %v", doing, err)
	}
}

// Problems returns what the workload finds wrong with the settings.
func (h *Harness) Problems() []*plugins.Problem {
	h.t.Helper()
	return h.Shape().GetProblems()
}

// Shape returns what the workload says that it will produce.
func (h *Harness) Shape() *plugins.Shape {
	h.t.Helper()
	shape, err := h.workload.Validate(h.t.Context(), h.settings)
	h.must("Validate", err)
	return shape
}

// Cases returns up to count cases. It draws twice, as for two arms, and fails unless both draws are equal and each case
// has an id of its own.
func (h *Harness) Cases(seed uint64, count int) []*plugins.Case {
	h.t.Helper()
	if problems := h.Problems(); len(problems) > 0 {
		h.t.Fatalf("the settings are wrong: %v", problems)
	}
	drawn := h.draw(seed, count)
	again := h.draw(seed, count)
	if !slices.EqualFunc(drawn, again, func(a, b *plugins.Case) bool { return proto.Equal(a, b) }) {
		h.t.Fatal("two draws with one seed gave different cases; take all randomness from draw.Rand")
	}
	ids := map[string]bool{}
	for _, c := range drawn {
		if c.GetId() == "" || ids[c.GetId()] {
			h.t.Fatalf("the id %q is empty or repeated", c.GetId())
		}
		ids[c.GetId()] = true
	}
	return drawn
}

func (h *Harness) draw(seed uint64, count int) (drawn []*plugins.Case) {
	h.t.Helper()
	enough := errors.New("enough cases")
	emit := func(c *plugins.Case) error {
		drawn = append(drawn, c)
		if len(drawn) >= count {
			return enough
		}
		return nil
	}
	draw := &plugins.Draw{Seed: seed, Count: count, Tokenizer: h.Tokenizer, Emit: emit}
	err := h.workload.Cases(h.t.Context(), h.settings, draw)
	if !errors.Is(err, enough) {
		h.must("Cases", err)
	}
	return drawn
}

// Turn is one exchange, with the workload's judgement of it. Grade is nil where it gave none.
type Turn struct {
	*plugins.Exchange
	Grade *plugins.Grade
	// Depth is zero for a turn of the case itself, 1 for one of its sub-sessions, and so on.
	Depth int
}

// Play runs a case to its last turn, with model in place of a server. It waits out no think time, and plays
// sub-sessions one after another, following the turn that starts them.
func (h *Harness) Play(c *plugins.Case, model func(*plugins.Request) *plugins.Answer) []Turn {
	h.t.Helper()
	description, err := h.workload.Describe(h.t.Context())
	h.must("Describe", err)
	p := &player{Harness: h, model: model, checks: description.GetChecks()}
	p.play(c, 0)
	return p.turns
}

// player plays one session tree.
type player struct {
	*Harness
	model     func(*plugins.Request) *plugins.Answer
	checks    bool
	turns     []Turn
	followUps int
}

func (p *player) play(c *plugins.Case, depth int) {
	p.t.Helper()
	request := c.GetRequest()
	for number := uint32(1); cases.Sends(request); number++ {
		turn := Turn{Exchange: &plugins.Exchange{Case: c, Turn: number, Request: request}, Depth: depth}
		turn.Answer = p.model(request)
		if p.checks {
			var err error
			turn.Grade, err = p.workload.Check(p.t.Context(), p.settings, turn.Exchange)
			p.must("Check", err)
		}
		p.turns = append(p.turns, turn)
		request = p.next(turn)
		for _, sub := range request.GetSubSessions() {
			p.play(sub, depth+1)
		}
	}
}

func (p *player) next(turn Turn) *plugins.Request {
	p.t.Helper()
	if !turn.Case.GetConversation() {
		return nil
	}
	request, err := p.workload.Next(p.t.Context(), p.settings, turn.Exchange)
	p.must("Next", err)
	if request == nil {
		return nil
	}
	p.must("Next", cases.CheckNext(request))
	p.followUps += cases.FollowUps(request)
	at := cases.Place{Depth: turn.Depth, Turn: turn.Turn, FollowUps: p.followUps}
	p.must("the conversation", cases.CheckGrowth(at, request))
	return request
}
