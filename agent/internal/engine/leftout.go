package engine

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// LeftOut says what is asked for but not sent with a case to this server in this lane, each with its cause.
func (s *Server) LeftOut(lane *pb.Lane, request *plugins.Request) []string {
	parts := s.overriddenFields(lane, request)
	if model := request.PreferredModel; model != "" && s.ModelFor(request) != model {
		cause := "the server does not list it"
		if s.KeepsModel {
			cause = "the arms name models of their own"
		}
		parts = append(parts, fmt.Sprintf("the model %.80s (%s)", model, cause))
	}
	if s.KeepsModel && checkedObject(request.BodyJson)["model"] != nil {
		parts = append(parts, fmt.Sprintf("the arm's model %.80s (the cases name their own)", s.Model))
	}
	for name := range request.Headers {
		if s.Client.SetsHeader(name) {
			parts = append(parts, fmt.Sprintf("the header %.80s (the arm sets it)", name))
		}
	}
	endpoint := Endpoint(lane, request)
	if to := apis[endpoint]; to != nil {
		return append(parts, to.leftOut(s.fieldsOf(lane, request), request)...)
	}
	if endpoint != pb.Endpoint_ENDPOINT_CHAT && hasMoreThanText(request) {
		parts = append(parts, "the media, tool calls and further fields of messages (the endpoint takes only text)")
	}
	return parts
}

// overriddenFields lists the fields of a case to which the plan's request gives another value.
func (s *Server) overriddenFields(lane *pb.Lane, request *plugins.Request) []string {
	if request.BodyJson == "" && request.PreferredModel == "" {
		return nil
	}
	planned := jsonobject.Merge(s.armFields, checkedObject(lane.RequestJson))
	if len(planned) == 0 {
		return nil
	}
	own := checkedObject(request.BodyJson)
	if own["model"] == nil && request.PreferredModel != "" {
		own["model"] = jsonobject.Encode(request.PreferredModel)
	}
	var fields []string
	for name, value := range own {
		if planned[name] != nil && !bytes.Equal(jsonobject.Encode(planned[name]), jsonobject.Encode(value)) {
			fields = append(fields, fmt.Sprintf("%.80s (the plan's request sets it)", name))
		}
	}
	return fields
}

func hasMoreThanText(request *plugins.Request) bool {
	return cases.NeedsChat(request) || slices.ContainsFunc(request.Messages, func(message *plugins.Message) bool {
		extra := checkedObject(message.ExtraJson)
		delete(extra, "content")
		return len(message.ToolCalls)+len(extra) > 0
	})
}
