package engine

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The fields that the product adds to a request, and that a server may reject.
const (
	featureUsage     = "stream_options"
	featureIgnoreEOS = "ignore_eos"
	featureTokenIDs  = "token_ids"
	featureLogprobs  = "logprobs"
	featureSalt      = "cache_salt"
)

// featureName is how records and reports name a feature. A server may take it on one endpoint and not on another.
func featureName(feature string, endpoint pb.Endpoint) string {
	return feature + " (" + endpointName(endpoint) + ")"
}

// endpointName is a plan's.
func endpointName(endpoint pb.Endpoint) string {
	return strings.ToLower(strings.TrimPrefix(endpoint.String(), "ENDPOINT_"))
}

// features lists those that a request uses, less the omitted ones.
func (s *Server) features(lane *pb.Lane, request *plugins.Request) []string {
	endpoint := Endpoint(lane, request)
	if !Generates(endpoint) {
		return nil
	}
	var features []string
	add := func(feature string, wanted bool) {
		if wanted && !s.Omitted[featureName(feature, endpoint)] {
			features = append(features, feature)
		}
	}
	// The translated APIs always send usage, and have no field that asks for token ids or for chat's logprobs.
	translated := apis[endpoint] != nil
	add(featureUsage, !translated)
	add(featureIgnoreEOS, request.IgnoreEos)
	add(featureTokenIDs, lane.TokenIds && !translated)
	add(featureLogprobs, lane.Divergence && !translated)
	// Every engine is asked, since arms must get the same fields, and a router hides whether its workers take this one.
	add(featureSalt, lane.Cache != pb.Cache_CACHE_AS_IS)
	return features
}

// fields spells a feature for this server.
func (s *Server) fields(feature string, endpoint pb.Endpoint, nonce Nonce) jsonobject.Object {
	switch feature {
	case featureUsage:
		return jsonobject.Object{feature: json.RawMessage(`{"include_usage":true}`)}
	case featureIgnoreEOS:
		return jsonobject.Object{feature: json.RawMessage("true")}
	case featureLogprobs:
		if endpoint == pb.Endpoint_ENDPOINT_CHAT {
			return checkedObject(`{"logprobs":true,"top_logprobs":5}`)
		}
		return checkedObject(`{"logprobs":5}`)
	case featureSalt:
		return jsonobject.Object{feature: jsonobject.Encode(strings.ReplaceAll(string(nonce), " ", ""))}
	}
	return checkedObject(cmp.Or(s.Dialect.TokenIDs[endpoint], `{"return_token_ids":true}`))
}

// checkedObject parses JSON that a plan, a workload or a test of the dialects has checked.
func checkedObject(encoded string) jsonobject.Object {
	object, _ := jsonobject.Parse(encoded)
	return object
}
