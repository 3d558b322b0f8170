package engine

import (
	"bytes"
	"context"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Engines that heed a field for chat may take it on their newer routes and drop it. Only an answer shows that.

// featureFormat is a field of the plan's own, and so is never left out.
const featureFormat = "response_format"

// askBriefly asks a question whose answer is shorter than the limit.
func (s *Server) askBriefly(ctx context.Context, endpoint pb.Endpoint, fields string, features ...string) trial {
	lane := s.LimitedTo(hostedMinimum, &pb.Lane{Endpoint: endpoint, RequestJson: fields})
	request := &plugins.Request{Prompt: "What is 1+1? Reply with only the number."}
	return s.send(ctx, endpointPaths[endpoint], s.encode(lane, request, "", features))
}

// endsDespiteIgnoreEOS is false for a model that talks on, and then the rows show any answer that falls short.
func (s *Server) endsDespiteIgnoreEOS(ctx context.Context, endpoint pb.Endpoint) bool {
	answer := s.askBriefly(ctx, endpoint, `{"temperature":0}`, featureIgnoreEOS)
	return answer.Ok && metric.EndsNaturally(answer.FinishReason) && answer.GetCompletionTokens() < hostedMinimum
}

func (s *Server) asksForFormat(lane *pb.Lane, request *plugins.Request) bool {
	return apis[Endpoint(lane, request)] != nil && outputFormat(take(s.fieldsOf(lane, request), featureFormat)) != nil
}

// ignoresFormat is false for a model that is still thinking at the limit, and for the simulator, which has no grammar.
func (s *Server) ignoresFormat(ctx context.Context, endpoint pb.Endpoint) bool {
	const fields = `{"temperature":0,"response_format":{"type":"json_schema","json_schema":{"name":"sum","schema":` +
		`{"type":"object","properties":{"sum":{"type":"integer"}},"required":["sum"],"additionalProperties":false}}}}`
	answer := s.askBriefly(ctx, endpoint, fields)
	text := bytes.TrimSpace(answer.text)
	return !s.Simulated && answer.Ok && len(text) > 0 && text[0] != '{'
}
