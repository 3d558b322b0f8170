package engine

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// This file writes requests of OpenAI's Responses API.

func translateResponsesFields(body jsonobject.Object) {
	// A server that stores responses grows with every request, and keeps the prompts.
	addUnder(body, "store", json.RawMessage("false"))
	translateTools(body, func(function jsonobject.Object) jsonobject.Object { return ofType("function", function) })
	if function := unwrapFunction(body["tool_choice"]); function != nil {
		body["tool_choice"] = jsonobject.Encode(ofType("function", function))
	}
	if effort := take(body, "reasoning_effort"); effort != nil {
		addUnder(body, "reasoning", nest("effort", effort))
	}
	if verbosity := take(body, "verbosity"); verbosity != nil {
		addUnder(body, "text", nest("verbosity", verbosity))
	}
	if format, err := jsonobject.Parse(string(body["response_format"])); err == nil && len(format) > 0 {
		delete(body, "response_format")
		maps.Copy(format, checkedObject(string(take(format, "json_schema"))))
		addUnder(body, "text", nest("format", jsonobject.Encode(format)))
	}
}

// putInput writes each turn as items: its reasoning, what it says, and its tool calls.
func putInput(body jsonobject.Object, turns []turn) {
	items := make([]jsonobject.Object, 0, len(turns))
	for i, t := range turns {
		if t.reasoning != "" {
			items = append(items, reasoningItem(i, t.reasoning))
		}
		if !t.content.isEmpty() || len(t.toolCalls) == 0 {
			items = append(items, contentItem(i, t))
		}
		for _, call := range t.toolCalls {
			items = append(items, ofType("function_call", jsonobject.Object{
				"call_id": jsonobject.Encode(call.Id), "name": jsonobject.Encode(call.Name),
				"arguments": jsonobject.Encode(call.Arguments),
			}))
		}
	}
	body[inputField] = jsonobject.Encode(items)
}

func reasoningItem(number int, reasoning string) jsonobject.Object {
	parts := content{parts: []jsonobject.Object{
		ofType("reasoning_text", jsonobject.Object{"text": jsonobject.Encode(reasoning)}),
	}}
	return ofType("reasoning", jsonobject.Object{
		"id": jsonobject.Encode(fmt.Sprint("rs_", number)), "summary": json.RawMessage("[]"), "content": parts.encode(),
	})
}

func contentItem(number int, t turn) jsonobject.Object {
	switch {
	case t.role == roleTool:
		return ofType("function_call_output", jsonobject.Object{
			"call_id": jsonobject.Encode(t.toolCallID), "output": t.content.converted(asInput).encode(),
		})
	case t.role == roleAssistant && t.content.parts != nil:
		// In parts, it must be a whole output message.
		item := ofType("message", messageOf(t.role, t.content.converted(asOutput)))
		item["id"] = jsonobject.Encode(fmt.Sprint("msg_", number))
		item["status"] = json.RawMessage(`"completed"`)
		return item
	}
	// The type is optional, but llama-server needs it on an assistant's message.
	return ofType("message", messageOf(t.role, t.content.converted(asInput)))
}

func asInput(part jsonobject.Object) jsonobject.Object {
	switch textIn(part["type"]) {
	case "text":
		part["type"] = json.RawMessage(`"input_text"`)
	case "image_url":
		url, detail := takeImage(part)
		if !isSet(detail) {
			detail = json.RawMessage(`"auto"`)
		}
		maps.Copy(part, ofType("input_image", jsonobject.Object{"image_url": url, "detail": detail}))
	}
	return part
}

func asOutput(part jsonobject.Object) jsonobject.Object {
	if textIn(part["type"]) == "text" {
		maps.Copy(part, ofType("output_text", jsonobject.Object{"annotations": json.RawMessage("[]")}))
	}
	return part
}
