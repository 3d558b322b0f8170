package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// simFingerprint marks the simulator's chunks, and so reveals it behind a router too.
const simFingerprint = "orchestrator-sim"

// Needs holds the features that a block's requests would use, by endpoint.
type Needs map[pb.Endpoint]map[string]bool

// probedEndpoint is unspecified for a request whose path takes no probe.
func probedEndpoint(lane *pb.Lane, request *plugins.Request) pb.Endpoint {
	if lane.Endpoint == pb.Endpoint_ENDPOINT_EMBEDDINGS && request.Path == embeddingsPath {
		return lane.Endpoint
	}
	return Endpoint(lane, request)
}

// Need adds what a request would use.
func (s *Server) Need(needs Needs, lane *pb.Lane, request *plugins.Request) {
	endpoint := probedEndpoint(lane, request)
	if endpoint == pb.Endpoint_ENDPOINT_UNSPECIFIED {
		return
	}
	if needs[endpoint] == nil {
		needs[endpoint] = map[string]bool{}
	}
	for _, feature := range s.features(lane, request) {
		needs[endpoint][feature] = true
	}
	if s.asksForFormat(lane, request) {
		needs[endpoint][featureFormat] = true
	}
}

// Probe sends one-token requests to learn which features the server takes, and names those that it does and does not.
// A server that fails every request is left for the rows to describe, unless the cause is a wrong key, route or model.
func (s *Server) Probe(ctx context.Context, needs Needs) (accepted, rejected []string, err error) {
	for _, endpoint := range slices.Sorted(maps.Keys(needs)) {
		if !s.lengthKnown[endpoint] {
			s.findLengthField(ctx, endpoint)
		}
		if needs[endpoint][featureFormat] && s.ignoresFormat(ctx, endpoint) {
			return nil, nil, fmt.Errorf("%s ignores the schema of response_format, so free text would be measured; "+
				"use endpoint: chat", s.named(s.route(endpointPaths[endpoint])))
		}
		features := slices.Sorted(maps.Keys(needs[endpoint]))
		features = slices.DeleteFunc(features, func(feature string) bool { return feature == featureFormat })
		refused, err := s.findRefused(ctx, endpoint, features)
		if err != nil {
			return nil, nil, err
		}
		for _, feature := range features {
			if slices.Contains(refused, feature) || s.drops(ctx, endpoint, feature) {
				rejected = append(rejected, featureName(feature, endpoint))
			} else {
				accepted = append(accepted, featureName(feature, endpoint))
			}
		}
	}
	kept, closed := s.probeReuse(ctx, needs)
	return append(accepted, kept...), append(rejected, closed...), ctx.Err()
}

// drops reports whether the server is known to take a feature without heeding it.
func (s *Server) drops(ctx context.Context, endpoint pb.Endpoint, feature string) bool {
	switch {
	case feature == featureUsage, feature == featureLogprobs:
		// The rows show whether these came.
		return false
	case s.Dialect.DropsUnknownFields:
		return true
	}
	return feature == featureIgnoreEOS && apis[endpoint] != nil && s.endsDespiteIgnoreEOS(ctx, endpoint)
}

func (s *Server) findRefused(ctx context.Context, endpoint pb.Endpoint, features []string) ([]string, error) {
	refuses := func(features ...string) bool {
		return s.try(ctx, endpoint, features...).Cause == pb.Cause_CAUSE_SERVER_ERROR
	}
	if !refuses(features...) {
		return nil, nil
	}
	plain := s.try(ctx, endpoint)
	if isUnauthorized(plain.status) || lacksRoute(plain.status) {
		return nil, s.failureOf(plain)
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

// trial is what became of an unmeasured request.
type trial struct {
	*pb.Row
	// status is zero where no response came.
	status int
	path   string
	// noEvents is as in stream.Reply.
	noEvents bool
	text     []byte
}

// try sends one probe.
func (s *Server) try(ctx context.Context, endpoint pb.Endpoint, features ...string) trial {
	lane := s.forShortest(&pb.Lane{Endpoint: endpoint})
	return s.send(ctx, endpointPaths[endpoint], s.encode(lane, &plugins.Request{Prompt: "Hello."}, "0 ", features))
}

func (s *Server) send(ctx context.Context, path string, encoded Encoded) trial {
	// A server with few threads may give one to each idle connection.
	s.CloseIdle()
	row := &pb.Row{}
	_, reply := s.Client.Connect(ctx).Send(encoded.Request, row)
	s.Version = cmp.Or(s.Version, reply.Fingerprint)
	s.Simulated = s.Simulated || reply.Fingerprint == simFingerprint
	return trial{Row: row, status: reply.Status, path: s.route(path), noEvents: reply.NoEvents, text: reply.Answer.Text}
}

func (s *Server) failureOf(t trial) error {
	err := fmt.Errorf("a plain request to %s for model %s got %s", s.named(t.path), s.Model, t.Error)
	if !lacksRoute(t.status) || len(s.listedModels) == 0 {
		return withAdvice(t.status, err)
	}
	// The API is where it was looked for.
	for endpoint := range apis {
		if t.path == s.route(endpointPaths[endpoint]) && !saysNoModel.MatchString(t.Error) {
			return fmt.Errorf("%w; the server does not serve endpoint: %s, so turn that API on or use endpoint: chat",
				err, endpointName(endpoint))
		}
	}
	return err
}
