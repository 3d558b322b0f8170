package engine

import (
	"encoding/json"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	roleAssistant = "assistant"
	roleTool      = "tool"
	roleUser      = "user"
)

// turn is a message whose extra fields have been laid over its own, ready to be written in any API's form.
type turn struct {
	role, toolCallID, reasoning string
	content                     content
	toolCalls                   []*plugins.ToolCall
	// further holds the extra fields that only chat has a place for.
	further jsonobject.Object
}

// content is one text, or else parts.
type content struct {
	text  string
	parts []jsonobject.Object
}

// contentOf takes any other JSON than text and parts as it is spelled.
func contentOf(value json.RawMessage) content {
	var c content
	if json.Unmarshal(value, &c.parts) != nil && json.Unmarshal(value, &c.text) != nil {
		return content{text: string(value)}
	}
	return c
}

func textPart(text string) jsonobject.Object {
	return ofType("text", jsonobject.Object{"text": jsonobject.Encode(text)})
}

func (c content) ledBy(nonce Nonce) content {
	switch {
	case nonce == "":
		return c
	case c.parts == nil:
		return content{text: string(nonce) + c.text}
	}
	return content{parts: slices.Insert(c.parts, 0, textPart(string(nonce)))}
}

func (c content) isEmpty() bool { return c.text == "" && len(c.parts) == 0 }

// asParts gives none for an empty text, which the Messages API refuses as a block.
func (c content) asParts() []jsonobject.Object {
	if c.text == "" {
		return c.parts
	}
	return []jsonobject.Object{textPart(c.text)}
}

// converted has each part in another form.
func (c content) converted(convert func(part jsonobject.Object) jsonobject.Object) content {
	for i, part := range c.parts {
		c.parts[i] = convert(part)
	}
	return c
}

func (c content) encode() json.RawMessage {
	if c.parts == nil {
		return jsonobject.Encode(c.text)
	}
	return jsonobject.Encode(c.parts)
}

// takeImage removes the image from a part of the type image_url. Its URL may be given bare.
func takeImage(part jsonobject.Object) (url, detail json.RawMessage) {
	image := take(part, "image_url")
	if fields, err := jsonobject.Parse(string(image)); err == nil {
		return fields["url"], fields["detail"]
	}
	return image, nil
}

func turnsOf(request *plugins.Request, nonce Nonce) []turn {
	turns := []turn{{role: roleUser, content: content{text: request.Prompt}}}
	if len(request.Messages) > 0 {
		turns = make([]turn, len(request.Messages))
	}
	for i, message := range request.Messages {
		turns[i] = turnOf(message)
	}
	turns[0].content = turns[0].content.ledBy(nonce)
	return turns
}

func turnOf(message *plugins.Message) turn {
	t := turn{
		role: message.Role, content: content{text: message.Content},
		toolCallID: message.ToolCallId, toolCalls: message.ToolCalls,
	}
	if message.ExtraJson == "" {
		return t
	}
	t.further = checkedObject(message.ExtraJson)
	if value := take(t.further, "content"); value != nil {
		t.content = contentOf(value)
	}
	takeText(t.further, "role", &t.role)
	takeText(t.further, "tool_call_id", &t.toolCallID)
	if t.role == roleAssistant {
		takeText(t.further, "reasoning", &t.reasoning)
		takeText(t.further, "reasoning_content", &t.reasoning)
	}
	var calls []wireCall
	if json.Unmarshal(t.further["tool_calls"], &calls) == nil {
		delete(t.further, "tool_calls")
		t.toolCalls = nil
		for _, call := range calls {
			t.toolCalls = append(t.toolCalls,
				&plugins.ToolCall{Id: call.ID, Name: call.Function["name"], Arguments: call.Function["arguments"]})
		}
	}
	return t
}

// takeText moves a field out of an object, if it is text.
func takeText(object jsonobject.Object, name string, into *string) {
	if json.Unmarshal(object[name], into) == nil {
		delete(object, name)
	}
}
