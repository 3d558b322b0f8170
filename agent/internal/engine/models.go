package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxNamedModels bounds a message.
const maxNamedModels = 8

func (s *Server) spellAdapters(models modelList) map[string]string {
	adapters := map[string]string{}
	for _, model := range models.Data {
		switch separator := s.Dialect.AdapterSeparator; {
		case model.Parent == "":
		case separator == "":
			adapters[model.ID] = model.ID
		default:
			adapters[model.ID] = model.Parent + separator + model.ID
		}
	}
	return adapters
}

// adapter takes an adapter's name as it is listed or as base:adapter, and spells it for this server.
func (s *Server) adapter(model string) (spelled string, isAdapter bool) {
	if spelled, isAdapter = s.adapters[model]; isAdapter || len(s.adapters) == 0 {
		return spelled, isAdapter
	}
	spelled, isAdapter = s.adapters[model[strings.LastIndex(model, ":")+1:]]
	return spelled, isAdapter && !slices.Contains(s.listedModels, model)
}

func (s *Server) lists(model string) bool {
	_, isAdapter := s.adapter(model)
	return isAdapter || slices.Contains(s.listedModels, model)
}

// ModelFor returns the model that a request is for, unless its body names one.
func (s *Server) ModelFor(request *plugins.Request) string {
	if !s.KeepsModel && request.PreferredModel != "" && s.lists(request.PreferredModel) {
		return request.PreferredModel
	}
	return s.Model
}

// modelIn is empty for a model that is no text, which is the server's to refuse.
func modelIn(body jsonobject.Object) string { return textIn(body["model"]) }

// spellModel returns the model that the body then names.
func (s *Server) spellModel(body jsonobject.Object) string {
	model := modelIn(body)
	if spelled, isAdapter := s.adapter(model); isAdapter {
		body["model"] = jsonobject.Encode(spelled)
		return spelled
	}
	return model
}

// CheckModel fails where the name in a request is meant to choose among a server's models, and would not: the server
// does not list it, and answers to any name with its base model. Elsewhere an arm's model may be a mere label, or an
// alias that the server checks by itself.
func (s *Server) CheckModel(ctx context.Context, lane *pb.Lane, request *plugins.Request) error {
	endpoint := probedEndpoint(lane, request)
	chooses := s.SharesURL || len(s.adapters) > 0 || strings.Contains(request.BodyJson, `"model"`)
	if !chooses || s.Simulated || len(s.listedModels) == 0 || endpoint == pb.Endpoint_ENDPOINT_UNSPECIFIED {
		return nil
	}
	own := jsonobject.Object{"model": jsonobject.Encode(s.ModelFor(request))}
	fields := jsonobject.Merge(own, s.fieldsOf(lane, request))
	model := modelIn(fields)
	// Whether a server checks a name may depend on its having the form of an adapter's.
	hasBase := strings.Contains(model, ":")
	if model == "" || s.checksNames[hasBase] || s.lists(model) {
		return nil
	}
	madeUp := jsonobject.Object{"model": jsonobject.Encode(model + "-that-does-not-exist")}
	probe := s.forShortest(&pb.Lane{Endpoint: endpoint, RequestJson: string(jsonobject.Encode(madeUp))})
	if !s.send(ctx, endpointPaths[endpoint], s.encode(probe, &plugins.Request{Prompt: "Hello."}, "0 ", nil)).Ok {
		s.checksNames[hasBase] = true
		return nil
	}
	listed := s.listedModels[:min(len(s.listedModels), maxNamedModels)]
	return fmt.Errorf("lane %s asks for the model %.200q, which the server does not list; it answers to any name, "+
		"so its base model would be measured in that one's place; it lists %s",
		lane.Name, model, text.Clip(strings.Join(listed, ", "), 1000))
}
