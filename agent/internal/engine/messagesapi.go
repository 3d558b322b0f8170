package engine

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// This file writes requests of Anthropic's Messages API.

const anthropicVersion = "2023-06-01"

// headersFor adds what an API requires to a case's headers. Engines read the key from Authorization, which is sent too.
func (s *Server) headersFor(endpoint pb.Endpoint, request *plugins.Request) map[string]string {
	if endpoint != pb.Endpoint_ENDPOINT_MESSAGES {
		return request.Headers
	}
	headers := map[string]string{"Anthropic-Version": anthropicVersion}
	if s.arm.ApiKey != "" {
		headers["X-Api-Key"] = strings.TrimSpace(s.arm.ApiKey)
	}
	for name, value := range request.Headers {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	return headers
}

func translateMessagesFields(body jsonobject.Object) {
	translateTools(body, func(function jsonobject.Object) jsonobject.Object {
		function["input_schema"] = json.RawMessage(`{"type":"object","properties":{}}`)
		if parameters := take(function, "parameters"); parameters != nil {
			function["input_schema"] = parameters
		}
		return function
	})
	translateToolChoice(body)
	if stop := take(body, "stop"); stop != nil {
		if one := textIn(stop); one != "" {
			stop = jsonobject.Encode([]string{one})
		}
		addUnder(body, "stop_sequences", stop)
	}
	if effort := take(body, "reasoning_effort"); string(effort) == `"none"` {
		addUnder(body, "thinking", json.RawMessage(`{"type":"disabled"}`))
	} else if effort != nil {
		addUnder(body, "output_config", nest("effort", effort))
	}
	if format := outputFormat(take(body, "response_format")); format != nil {
		addUnder(body, "output_config", nest("format", format))
	}
	if user := take(body, "user"); user != nil {
		addUnder(body, "metadata", nest("user_id", user))
	}
}

func translateToolChoice(body jsonobject.Object) {
	choice := body["tool_choice"]
	if function := unwrapFunction(choice); function != nil {
		body["tool_choice"] = jsonobject.Encode(ofType("tool", function))
	} else if mode := textIn(choice); mode != "" {
		body["tool_choice"] = jsonobject.Encode(ofType(strings.Replace(mode, "required", "any", 1), nil))
	}
	if string(take(body, "parallel_tool_calls")) == "false" && isSet(body["tools"]) && textIn(choice) != "none" {
		addUnder(body, "tool_choice", json.RawMessage(`{"type":"auto","disable_parallel_tool_use":true}`))
	}
}

// outputFormat translates a response_format. It is nil for plain text.
func outputFormat(responseFormat json.RawMessage) json.RawMessage {
	format := checkedObject(string(responseFormat))
	var schema json.RawMessage
	switch textIn(format["type"]) {
	case "text":
		return nil
	case "json_object":
		schema = json.RawMessage(`{"type":"object"}`)
	case "json_schema":
		schema = checkedObject(string(format["json_schema"]))["schema"]
	}
	if schema == nil {
		return responseFormat
	}
	return jsonobject.Encode(ofType("json_schema", jsonobject.Object{"schema": schema}))
}

// putMessages moves the opening system messages to their own field. A later one keeps its place in the prompt.
func putMessages(body jsonobject.Object, turns []turn) {
	var system []content
	if isSet(body["system"]) {
		system = append(system, contentOf(body["system"]))
	}
	for len(turns) > 0 && isSystem(turns[0].role) {
		system = append(system, turns[0].content)
		turns = turns[1:]
	}
	if len(system) > 0 {
		body["system"] = joined(system).encode()
	}
	messages := make([]jsonobject.Object, 0, len(turns))
	for len(turns) > 0 {
		var message jsonobject.Object
		message, turns = nextMessage(turns)
		messages = append(messages, message)
	}
	body["messages"] = jsonobject.Encode(messages)
}

func isSystem(role string) bool { return role == "system" || role == "developer" }

func joined(contents []content) content {
	if len(contents) == 1 {
		return contents[0]
	}
	var all content
	for _, c := range contents {
		all.parts = append(all.parts, c.asParts()...)
	}
	return all
}

// nextMessage writes the first turn, or a run of tool results, which must share one message of the user.
func nextMessage(turns []turn) (message jsonobject.Object, rest []turn) {
	var results content
	for len(turns) > 0 && turns[0].role == roleTool {
		results.parts = append(results.parts, ofType("tool_result", jsonobject.Object{
			"tool_use_id": jsonobject.Encode(turns[0].toolCallID),
			"content":     turns[0].content.converted(asBlock).encode(),
		}))
		turns = turns[1:]
	}
	if results.parts != nil {
		return messageOf(roleUser, results), turns
	}
	role := turns[0].role
	if isSystem(role) {
		role = "system"
	}
	return messageOf(role, blocksOf(turns[0])), turns[1:]
}

func messageOf(role string, c content) jsonobject.Object {
	return jsonobject.Object{"role": jsonobject.Encode(role), "content": c.encode()}
}

func blocksOf(t turn) content {
	said := t.content.converted(asBlock)
	if t.reasoning == "" && len(t.toolCalls) == 0 {
		return said
	}
	var blocks []jsonobject.Object
	if t.reasoning != "" {
		blocks = append(blocks, ofType("thinking", jsonobject.Object{
			"thinking": jsonobject.Encode(t.reasoning), "signature": json.RawMessage(`""`),
		}))
	}
	blocks = append(blocks, said.asParts()...)
	for _, call := range t.toolCalls {
		blocks = append(blocks, ofType("tool_use", jsonobject.Object{
			"id": jsonobject.Encode(call.Id), "name": jsonobject.Encode(call.Name), "input": toolInput(call.Arguments),
		}))
	}
	return content{parts: blocks}
}

// toolInput must be an object, so arguments that are none, as when a limit has cut them off, go inside one.
func toolInput(arguments string) json.RawMessage {
	switch trimmed := strings.TrimSpace(arguments); {
	case trimmed == "":
		return json.RawMessage("{}")
	case trimmed[0] == '{' && json.Valid([]byte(trimmed)):
		return json.RawMessage(trimmed)
	}
	return nest("arguments", jsonobject.Encode(arguments))
}

func asBlock(part jsonobject.Object) jsonobject.Object {
	if textIn(part["type"]) != "image_url" {
		return part
	}
	url, _ := takeImage(part)
	source := ofType("url", jsonobject.Object{"url": url})
	// An image may be megabytes long, so its URL is cut as it is encoded.
	rest, isData := bytes.CutPrefix(url, []byte(`"data:`))
	if mediaType, data, found := bytes.Cut(rest, []byte(";base64,")); isData && found {
		quote := []byte(`"`)
		source = ofType("base64", jsonobject.Object{
			"media_type": slices.Concat(quote, mediaType, quote), "data": slices.Concat(quote, data),
		})
	}
	maps.Copy(part, ofType("image", jsonobject.Object{"source": jsonobject.Encode(source)}))
	return part
}
