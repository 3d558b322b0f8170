package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// simFingerprint marks the simulator's chunks, and so reveals it behind a router too.
const simFingerprint = "orchestrator-sim"

// Needs holds the features that a block's requests would use, by endpoint.
type Needs map[pb.Endpoint]map[string]bool

// Need adds what a request would use.
func (s *Server) Need(needs Needs, lane *pb.Lane, request *plugins.Request) {
	endpoint := Endpoint(lane, request)
	for _, feature := range s.wanted(lane, request) {
		if needs[endpoint] == nil {
			needs[endpoint] = map[string]bool{}
		}
		if !s.Omitted[featureName(feature, endpoint)] {
			needs[endpoint][feature] = true
		}
	}
}

// Probe sends one-token requests to learn which features the server takes, and names those that it does and does not.
// A server that fails every request is left for the rows to describe, unless the cause is a wrong key, route or model.
func (s *Server) Probe(ctx context.Context, needs Needs) (accepted, rejected []string, err error) {
	for _, endpoint := range slices.Sorted(maps.Keys(needs)) {
		features := slices.Sorted(maps.Keys(needs[endpoint]))
		refused, err := s.refused(ctx, endpoint, features)
		if err != nil {
			return nil, nil, err
		}
		for _, feature := range features {
			// Ollama drops the fields that it does not know without a word.
			if slices.Contains(refused, feature) || s.Engine == ollama && feature != featureUsage {
				rejected = append(rejected, featureName(feature, endpoint))
			} else {
				accepted = append(accepted, featureName(feature, endpoint))
			}
		}
	}
	return accepted, rejected, ctx.Err()
}

func (s *Server) refused(ctx context.Context, endpoint pb.Endpoint, features []string) (refused []string, err error) {
	if row, _ := s.try(ctx, endpoint, features...); row.Cause != pb.Cause_CAUSE_SERVER_ERROR {
		return nil, nil
	}
	switch row, status := s.try(ctx, endpoint); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		return nil, explain(status, fmt.Errorf("a plain request to %s for model %s got %s", endpointPaths[endpoint], s.Model, row.Error))
	case !row.Ok:
		return nil, nil
	}
	fails := func(feature string) bool {
		row, _ := s.try(ctx, endpoint, feature)
		return row.Cause == pb.Cause_CAUSE_SERVER_ERROR
	}
	// One failure may be chance.
	for range 2 {
		features = slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return !fails(feature) })
	}
	return features, nil
}

func (s *Server) try(ctx context.Context, endpoint pb.Endpoint, features ...string) (*pb.Row, int) {
	lane, row := &pb.Lane{Endpoint: endpoint, RequestJson: `{"max_tokens":1}`}, &pb.Row{}
	if s.request["max_completion_tokens"] != nil {
		lane.RequestJson = `{"max_completion_tokens":1}`
	}
	encoded := s.encode(lane, &plugins.Request{Prompt: "Hello."}, "0 ", features)
	_, reply := s.Client.Connect(ctx).Send(encoded.Request, row)
	s.Version = cmp.Or(s.Version, reply.Fingerprint)
	s.Simulated = s.Simulated || reply.Fingerprint == simFingerprint
	return row, reply.Status
}
