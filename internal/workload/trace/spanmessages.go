package trace

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/plugins"
)

// messagePool holds each recorded message once, though every later turn repeats it.
type messagePool map[[sha256.Size]byte]*plugins.Message

func (p messagePool) add(message *plugins.Message) (pooled *plugins.Message, id uint64) {
	digest := sha256.New()
	texts := []string{message.Role, message.Content, message.ToolCallId}
	for _, c := range message.ToolCalls {
		texts = append(texts, c.Id, c.Name, c.Arguments)
	}
	for _, text := range texts {
		digest.Write(binary.AppendUvarint(nil, uint64(len(text))))
		digest.Write([]byte(text))
	}
	sum := [sha256.Size]byte(digest.Sum(nil))
	p[sum] = cmp.Or(p[sum], message)
	return p[sum], binary.LittleEndian.Uint64(sum[:])
}

// messages returns a span's input as chat messages. With an error there are none.
func (a attributes) messages(leaveOut func(string)) ([]*plugins.Message, error) {
	messages, err := parseMessages(a.text("gen_ai.input.messages"), leaveOut)
	if err == nil && len(messages) == 0 {
		messages, err = convertAll(a.numberedMessages(), leaveOut)
	}
	instructions := a.text("gen_ai.system_instructions")
	if err != nil || len(messages) == 0 || instructions == "" || messages[0].Role == "system" {
		return messages, err
	}
	system := recordedMessage{Role: "system", Content: contentOf(instructions)}
	return append(system.convert(leaveOut), messages...), nil
}

// numberedMessages reads the older convention, with an attribute for each field of each message.
func (a attributes) numberedMessages() []recordedMessage {
	var listed []recordedMessage
	for {
		prefix := fmt.Sprintf("gen_ai.prompt.%d.", len(listed))
		m := recordedMessage{
			Role: a.text(prefix + "role"), Content: contentOf(a.text(prefix + "content")),
			ToolCallID: a.text(prefix + "tool_call_id"),
		}
		if m.Role == "" {
			return listed
		}
		for {
			call := fmt.Sprintf("%stool_calls.%d.", prefix, len(m.ToolCalls))
			if a[call+"name"] == nil {
				break
			}
			m.ToolCalls = append(m.ToolCalls,
				recordedPart{ID: a.text(call + "id"), Name: a.text(call + "name"), Arguments: a[call+"arguments"]})
		}
		listed = append(listed, m)
	}
}

// recordedMessage is a message as the conventions write it, with parts, or as OpenAI or Anthropic do, with content.
type recordedMessage struct {
	Role       string         `json:"role"`
	Parts      content        `json:"parts"`
	Content    content        `json:"content"`
	ToolCalls  []recordedPart `json:"tool_calls"`
	ToolCallID string         `json:"tool_call_id"`
}

type recordedPart struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Content   json.RawMessage `json:"content"`
	ID        string          `json:"id"`
	ToolUseID string          `json:"tool_use_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Input     json.RawMessage `json:"input"`
	Response  json.RawMessage `json:"response"`
	Result    json.RawMessage `json:"result"`
	Function  *recordedPart   `json:"function"`
}

// content is a text, or a list of parts.
type content []recordedPart

func (c *content) UnmarshalJSON(source []byte) error {
	if source[0] == '[' {
		return json.Unmarshal(source, (*[]recordedPart)(c))
	}
	if text := textOrJSON(source); text != "" {
		*c = content{{Type: "text", Text: text}}
	}
	return nil
}

var (
	textTypes  = []string{"text", "input_text", "output_text"}
	mediaTypes = []string{
		"image", "image_url", "input_image", "audio", "input_audio", "document", "input_file", "blob", "uri",
	}
)

func (p recordedPart) isText() bool { return slices.Contains(textTypes, p.Type) }

func (p recordedPart) text() string { return cmp.Or(p.Text, textOrJSON(p.Content)) }

// contentOf reads text that may itself be a list of parts. Any other list is data, as a tool may return.
func contentOf(spelled string) content {
	var parts []recordedPart
	isPart := func(p recordedPart) bool { return p.isText() || slices.Contains(mediaTypes, p.Type) }
	if json.Unmarshal([]byte(spelled), &parts) == nil && slices.ContainsFunc(parts, isPart) {
		return parts
	}
	return content{{Type: "text", Text: spelled}}
}

func parseMessages(spelled string, leaveOut func(string)) ([]*plugins.Message, error) {
	var listed []recordedMessage
	if err := json.Unmarshal([]byte(cmp.Or(spelled, "[]")), &listed); err != nil {
		return nil, err
	}
	return convertAll(listed, leaveOut)
}

var recordedRoles = map[string]string{
	"system": "system", "developer": "system", "user": "user", "human": "user",
	"assistant": "assistant", "model": "assistant", "ai": "assistant", "tool": "tool",
}

func convertAll(listed []recordedMessage, leaveOut func(string)) ([]*plugins.Message, error) {
	var messages []*plugins.Message
	for _, m := range listed {
		if m.Role = recordedRoles[strings.ToLower(m.Role)]; m.Role == "" {
			return nil, errors.New("a message has no known role")
		}
		messages = append(messages, m.convert(leaveOut)...)
	}
	return messages, nil
}

// convert gives each result of a tool a message of its own, before what else the message holds.
func (m recordedMessage) convert(leaveOut func(string)) []*plugins.Message {
	var results []*plugins.Message
	var texts []string
	message := &plugins.Message{Role: m.Role, ToolCallId: m.ToolCallID}
	for _, part := range append(m.Parts, m.Content...) {
		switch {
		case part.isText():
			texts = append(texts, part.text())
		case part.Type == "tool_call" || part.Type == "tool_use":
			message.ToolCalls = append(message.ToolCalls, part.toolCall())
		case part.Type == "tool_call_response" || part.Type == "tool_result":
			results = append(results, part.toolResult(leaveOut))
		default:
			leaveOut("a message's part of type " + part.Type)
		}
	}
	for _, part := range m.ToolCalls {
		message.ToolCalls = append(message.ToolCalls, part.toolCall())
	}
	message.Content = strings.Join(texts, "\n")
	if len(results) > 0 && message.Content == "" && len(message.ToolCalls) == 0 {
		return results
	}
	return append(results, message)
}

func (p recordedPart) toolCall() *plugins.ToolCall {
	called := cmp.Or(p.Function, &p)
	arguments := cmp.Or(textOrJSON(called.Arguments), textOrJSON(called.Input), "{}")
	return &plugins.ToolCall{Id: p.ID, Name: called.Name, Arguments: arguments}
}

func (p recordedPart) toolResult(leaveOut func(string)) *plugins.Message {
	result := cmp.Or(textOrJSON(p.Response), textOrJSON(p.Result), textOrJSON(p.Content))
	var texts []string
	for _, part := range contentOf(result) {
		if part.isText() {
			texts = append(texts, part.text())
		} else {
			leaveOut("a tool result's part of type " + part.Type)
		}
	}
	return &plugins.Message{Role: "tool", ToolCallId: cmp.Or(p.ToolUseID, p.ID), Content: strings.Join(texts, "\n")}
}
