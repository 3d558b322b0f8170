package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Workloads speak chat. What has another form in the Messages or the Responses API is translated, and what is already
// in that form, or in none that is known, is sent as it is.

// api is one into which chat requests are translated.
type api struct {
	// lengthField limits the answer, and systemField holds a system prompt apart from the messages.
	lengthField, systemField string
	// lacksFields are those of chat's that have no counterpart.
	lacksFields     []string
	translateFields func(body jsonobject.Object)
	putMessages     func(body jsonobject.Object, turns []turn)
}

var apis = map[pb.Endpoint]*api{
	pb.Endpoint_ENDPOINT_MESSAGES: {
		lengthField: olderLengthField, systemField: "system",
		lacksFields: []string{
			"n", "logprobs", "top_logprobs", "seed", "logit_bias", "frequency_penalty", "presence_penalty",
		},
		translateFields: translateMessagesFields, putMessages: putMessages,
	},
	pb.Endpoint_ENDPOINT_RESPONSES: {
		lengthField: responsesLengthField, systemField: "instructions",
		lacksFields:     []string{"n", "logprobs"},
		translateFields: translateResponsesFields, putMessages: putInput,
	},
}

// chatOnlyParts are the types of content that are not translated.
var chatOnlyParts = []string{"input_audio", "audio_url", "video_url", "file"}

// translate turns a body of chat's fields into a request of the Messages or the Responses API.
func translate(body jsonobject.Object, endpoint pb.Endpoint, request *plugins.Request, nonce Nonce) {
	to := apis[endpoint]
	for _, name := range to.lacksFields {
		delete(body, name)
	}
	to.translateFields(body)
	if system := body[to.systemField]; isSet(system) {
		// The prompt starts with it, so the nonce must too.
		body[to.systemField] = contentOf(system).ledBy(nonce).encode()
		nonce = ""
	}
	to.putMessages(body, turnsOf(request, nonce))
}

func isSet(value json.RawMessage) bool { return value != nil && string(value) != "null" }

// take removes a field, and returns it unless it was null.
func take(object jsonobject.Object, name string) json.RawMessage {
	value := object[name]
	delete(object, name)
	if !isSet(value) {
		return nil
	}
	return value
}

// addUnder adds a translated value beneath what the body says in the API's own form.
func addUnder(body jsonobject.Object, name string, value json.RawMessage) {
	layers := []jsonobject.Object{{name: value}}
	if own := body[name]; own != nil {
		layers = append(layers, jsonobject.Object{name: own})
	}
	body[name] = jsonobject.Merge(layers...)[name]
}

// nest is an object of one field.
func nest(name string, value json.RawMessage) json.RawMessage {
	return jsonobject.Encode(jsonobject.Object{name: value})
}

func ofType(kind string, fields jsonobject.Object) jsonobject.Object {
	object := jsonobject.Object{"type": jsonobject.Encode(kind)}
	maps.Copy(object, fields)
	return object
}

// textIn is empty for a value that is no text.
func textIn(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

// unwrapFunction gives what chat nests under "function", in a tool or a tool_choice. It is nil for any other form.
func unwrapFunction(wrapped json.RawMessage) (function jsonobject.Object) {
	outer := checkedObject(string(wrapped))
	if json.Unmarshal(take(outer, "function"), &function) != nil || function == nil {
		return nil
	}
	delete(outer, "type")
	maps.Copy(function, outer)
	return function
}

// translateTools converts each tool that is in chat's form.
func translateTools(body jsonobject.Object, convert func(function jsonobject.Object) jsonobject.Object) {
	var tools []json.RawMessage
	if json.Unmarshal(body["tools"], &tools) != nil {
		return
	}
	for i, tool := range tools {
		if function := unwrapFunction(tool); function != nil {
			tools[i] = jsonobject.Encode(convert(function))
		}
	}
	body["tools"] = jsonobject.Encode(tools)
}

// leftOut names what the API has no place for, of the fields of a request and of its messages.
func (a *api) leftOut(fields jsonobject.Object, request *plugins.Request) (parts []string) {
	const cause = "(the endpoint has no such field)"
	for _, name := range a.lacksFields {
		if isSet(fields[name]) {
			parts = append(parts, name+" "+cause)
		}
	}
	for _, message := range request.Messages {
		if message.ExtraJson == "" {
			continue
		}
		for name, value := range turnOf(message).further {
			if isSet(value) {
				parts = append(parts, fmt.Sprintf("%.80s of a message %s", name, cause))
			}
		}
	}
	return parts
}

// CheckSendable refuses a case that the lane's API cannot carry.
func (s *Server) CheckSendable(lane *pb.Lane, request *plugins.Request) error {
	endpoint := lane.Endpoint
	switch {
	case apis[endpoint] == nil, request.Path != "":
		return nil
	case Endpoint(lane, request) != endpoint:
		return fmt.Errorf("lane %s has a case of token ids or with no chat template, which cannot be sent to "+
			"endpoint: %s; use endpoint: completions", lane.Name, endpointName(endpoint))
	case endpoint == pb.Endpoint_ENDPOINT_MESSAGES && request.MaxTokens == 0 &&
		askedTokens(s.fieldsOf(lane, request)) == 0:
		return fmt.Errorf("lane %s has a case with no max_tokens, which endpoint: messages requires; "+
			"set it in the workload, or in the lane's request", lane.Name)
	}
	for _, message := range request.Messages {
		if message.ExtraJson == "" {
			continue
		}
		for _, part := range cases.Parts(message) {
			if slices.Contains(chatOnlyParts, part.Type) {
				return fmt.Errorf("lane %s has a case with content of the type %s, which cannot be sent to "+
					"endpoint: %s; use endpoint: chat", lane.Name, part.Type, endpointName(endpoint))
			}
		}
	}
	return nil
}

// fieldsOf layers the fields of the case, the arm and the lane.
func (s *Server) fieldsOf(lane *pb.Lane, request *plugins.Request) jsonobject.Object {
	return jsonobject.Merge(checkedObject(request.BodyJson), s.armFields, checkedObject(lane.RequestJson))
}
