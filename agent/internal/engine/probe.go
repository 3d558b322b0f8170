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
	if lane.Endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS && request.Path == embeddingsPath {
		endpoint = lane.Endpoint
	}
	if endpoint == pb.Endpoint_ENDPOINT_UNSPECIFIED {
		return
	}
	if needs[endpoint] == nil {
		needs[endpoint] = map[string]bool{}
	}
	for _, feature := range s.features(lane, request) {
		needs[endpoint][feature] = true
	}
}

// Probe sends one-token requests to learn which features the server takes, and names those that it does and does not.
// A server that fails every request is left for the rows to describe, unless the cause is a wrong key, route or model.
func (s *Server) Probe(ctx context.Context, needs Needs) (accepted, rejected []string, err error) {
	for _, endpoint := range slices.Sorted(maps.Keys(needs)) {
		features := slices.Sorted(maps.Keys(needs[endpoint]))
		refused, err := s.findRefused(ctx, endpoint, features)
		if err != nil {
			return nil, nil, err
		}
		for _, feature := range features {
			// The rows show whether usage and logprobs came.
			dropped := s.Dialect.DropsUnknownFields && feature != featureUsage && feature != featureLogprobs
			if dropped || slices.Contains(refused, feature) {
				rejected = append(rejected, featureName(feature, endpoint))
			} else {
				accepted = append(accepted, featureName(feature, endpoint))
			}
		}
	}
	return accepted, rejected, ctx.Err()
}

func (s *Server) findRefused(ctx context.Context, endpoint pb.Endpoint, features []string) ([]string, error) {
	refuses := func(features ...string) bool {
		row, _ := s.try(ctx, endpoint, features...)
		return row.Cause == pb.Cause_CAUSE_SERVER_ERROR
	}
	if !refuses(features...) {
		return nil, nil
	}
	plain, status := s.try(ctx, endpoint)
	if isUnauthorized(status) || status == http.StatusNotFound {
		err := fmt.Errorf("a plain request to %s for model %s got %s", endpointPaths[endpoint], s.Model, plain.Error)
		return nil, withKeyAdvice(status, err)
	}
	if !plain.Ok {
		return nil, nil
	}
	suspects := slices.Clone(features)
	// One failure may be chance.
	for range 2 {
		suspects = slices.DeleteFunc(suspects, func(feature string) bool { return !refuses(feature) })
	}
	return suspects, nil
}

// try sends one probe, and returns its row and its HTTP status.
func (s *Server) try(ctx context.Context, endpoint pb.Endpoint, features ...string) (*pb.Row, int) {
	lane := &pb.Lane{Endpoint: endpoint, RequestJson: `{"max_tokens":1}`}
	if s.armFields["max_completion_tokens"] != nil {
		lane.RequestJson = `{"max_completion_tokens":1}`
	}
	if !generates(endpoint) {
		lane.RequestJson = ""
	}
	encoded := s.encode(lane, &plugins.Request{Prompt: "Hello."}, "0 ", features)
	row := &pb.Row{}
	_, reply := s.Client.Connect(ctx).Send(encoded.Request, row)
	s.Version = cmp.Or(s.Version, reply.Fingerprint)
	s.Simulated = s.Simulated || reply.Fingerprint == simFingerprint
	return row, reply.Status
}
