package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The two names of the limit on an answer. Most servers read the older; some refuse it, and some pass over it.
const (
	olderLengthField = "max_tokens"
	newerLengthField = "max_completion_tokens"
)

// responsesLengthField is the limit's name in the Responses API.
const responsesLengthField = "max_output_tokens"

// lengthFields has the oldest first.
var lengthFields = []string{olderLengthField, newerLengthField, responsesLengthField}

const (
	// overrunTokens is more than a server counts past the limit, with its end token.
	overrunTokens = 2
	// hostedMinimum is the lowest limit that some hosted APIs take.
	hostedMinimum = 16
)

// findLengthField sends a plain request, with each name and limit that it must, and returns the best answer.
func (s *Server) findLengthField(ctx context.Context, endpoint pb.Endpoint) trial {
	answer := s.tryLengthFields(ctx, endpoint)
	if !Generates(endpoint) || s.lengthKnown[endpoint] || !answer.refusesLength() || s.shortest == hostedMinimum {
		return answer
	}
	s.shortest = hostedMinimum
	if longer := s.tryLengthFields(ctx, endpoint); longer.Ok {
		return longer
	}
	s.shortest = 1
	return answer
}

func (s *Server) tryLengthFields(ctx context.Context, endpoint pb.Endpoint) trial {
	first := s.try(ctx, endpoint)
	hasTwoNames := Generates(endpoint) && apis[endpoint] == nil
	if !hasTwoNames || s.lengthKnown[endpoint] || !first.refusesLength() && !s.overruns(first) {
		s.lengthKnown[endpoint] = s.lengthKnown[endpoint] || first.Ok
		return first
	}
	s.usesNewerLength[endpoint] = true
	second := s.try(ctx, endpoint)
	cured := s.improves(second, first)
	if cured && !first.Ok {
		// The server may only have become ready between the two.
		s.usesNewerLength[endpoint] = false
		first = s.try(ctx, endpoint)
		cured = s.improves(second, first)
	}
	s.usesNewerLength[endpoint] = cured
	s.lengthKnown[endpoint] = first.Ok || second.Ok
	switch {
	case cured:
		s.notices = append(s.notices, finding.LengthField.Notice(fmt.Sprintf("%s does not honour %s, so it is sent %s",
			s.named(first.path), olderLengthField, newerLengthField)))
		return second
	case !first.Ok && (s.isStarting(second) || s.mayBeStarting(second)):
		return second
	}
	return first
}

// improves reports whether a trial was answered where another was not, or kept to the limit where that did not.
func (s *Server) improves(t, other trial) bool {
	return t.Ok && (!other.Ok || s.overruns(other) && !s.overruns(t))
}

func (t trial) refusesLength() bool {
	isRefusal := t.status == http.StatusBadRequest || t.status == http.StatusUnprocessableEntity
	return isRefusal || !t.Ok && strings.Contains(t.Error, olderLengthField)
}

func (s *Server) overruns(t trial) bool {
	return t.Ok && max(int(t.GetCompletionTokens()), len(t.GapsUs)+1) > s.shortest+overrunTokens
}

// spellLength gives a body's limit the name that the server reads.
func (s *Server) spellLength(body jsonobject.Object, endpoint pb.Endpoint) {
	if apis[endpoint] != nil {
		spellTranslatedLength(body, endpoint)
		return
	}
	if !s.usesNewerLength[endpoint] || body[olderLengthField] == nil {
		return
	}
	if body[newerLengthField] == nil {
		body[newerLengthField] = body[olderLengthField]
	}
	delete(body, olderLengthField)
}

func spellTranslatedLength(body jsonobject.Object, endpoint pb.Endpoint) {
	var limit json.RawMessage
	for _, field := range lengthFields {
		if value := take(body, field); value != nil {
			limit = value
		}
	}
	if limit == nil {
		return
	}
	body[apis[endpoint].lengthField] = limit
	if endpoint == pb.Endpoint_ENDPOINT_MESSAGES && string(body[featureIgnoreEOS]) == "true" {
		// On this route, vLLM drops ignore_eos and reads min_tokens.
		addUnder(body, "min_tokens", limit)
	}
}

// forShortest returns a lane like the given one, whose answers are as short as can be.
func (s *Server) forShortest(lane *pb.Lane) *pb.Lane { return s.LimitedTo(s.shortest, lane) }

// LimitedTo returns a lane like the given one, whose answers have at most so many tokens whatever the plan asks for.
func (s *Server) LimitedTo(tokens int, lane *pb.Lane) *pb.Lane {
	fields := checkedObject(lane.RequestJson)
	if Generates(lane.Endpoint) {
		planned := jsonobject.Merge(s.armFields, fields)
		dropNulls(planned)
		limit := jsonobject.Object{}
		for _, field := range lengthFields {
			if planned[field] != nil {
				limit[field] = jsonobject.Encode(tokens)
			}
		}
		if len(limit) == 0 {
			limit[olderLengthField] = jsonobject.Encode(tokens)
		}
		if planned["min_tokens"] != nil {
			limit["min_tokens"] = jsonobject.Encode(0)
		}
		fields = jsonobject.Merge(fields, limit)
	}
	return &pb.Lane{Endpoint: lane.Endpoint, Cache: lane.Cache, RequestJson: string(jsonobject.Encode(fields))}
}
