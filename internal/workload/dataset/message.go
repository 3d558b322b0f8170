package dataset

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	user      = "user"
	assistant = "assistant"
	tool      = "tool"
	function  = "function"
)

// roles maps the speakers of ShareGPT and OpenAI files to the roles of the API.
var roles = map[string]string{
	user: user, "human": user, "prompter": user,
	assistant: assistant, "gpt": assistant, "chatgpt": assistant,
	"bing": assistant, "bard": assistant, "model": assistant,
	"system": "system", "developer": "developer", tool: tool, function: function,
}

// apiFields are those that a message of the API has besides its role.
var apiFields = []string{
	"content", "name", "tool_calls", "tool_call_id", "function_call", "reasoning", "reasoning_content",
}

func isShareGPT(message jsonobject.Object) bool { return message["from"] != nil }

func isFromUser(message *plugins.Message) bool { return message.Role == user }

func asksSomething(message *plugins.Message) bool {
	request := &plugins.Request{Messages: []*plugins.Message{message}}
	return isFromUser(message) && (!isBlank(cases.TextOf(message)) || cases.NeedsChat(request))
}

// readMessage keeps content that is in parts, and further fields, which are meant for the server. A log of chats has
// further fields of its own, such as the speaker's address, and those are named instead.
func (r *reading) readMessage(object jsonobject.Object, inLog bool) (*plugins.Message, error) {
	inLog = inLog || isShareGPT(object)
	roleKey := speakerKey(object)
	role, known := roles[speakerOf(object)]
	if !known {
		speaker, _ := asText(object[roleKey])
		return nil, fmt.Errorf("%s is %q; expected user, assistant, system or tool", roleKey, text.Clip(speaker, 40))
	}
	delete(object, roleKey)
	message := &plugins.Message{Role: role}
	if err := r.moveText(object, &message.Content); err != nil {
		return nil, err
	}
	if inLog {
		r.keepAPIFields(object)
	}
	if len(object) > 0 {
		message.ExtraJson = string(jsonobject.Encode(object))
	}
	return message, nil
}

func speakerKey(message jsonobject.Object) string {
	if isShareGPT(message) {
		return "from"
	}
	return "role"
}

// speakerOf returns "" for a speaker that is absent or no text.
func speakerOf(message jsonobject.Object) string {
	speaker, _ := asText(message[speakerKey(message)])
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(speaker)), "-", "_")
}

// textKey names a message's text. Files pair either name for the text with either name for the speaker.
func textKey(message jsonobject.Object) string {
	if message["value"] != nil && !isGiven(message["content"]) {
		return "value"
	}
	return "content"
}

// moveText takes a message's text out of it.
func (r *reading) moveText(object jsonobject.Object, into *string) error {
	key := textKey(object)
	content := object[key]
	delete(object, key)
	switch {
	case bytes.HasPrefix(content, []byte("[")):
		object["content"] = content
	case content == nil && (object["tool_calls"] != nil || r.fields.FromTable):
		// A table has no nulls by now.
	case json.Unmarshal(content, into) != nil:
		return fmt.Errorf("it needs text in %s", key)
	}
	return nil
}

func (r *reading) keepAPIFields(object jsonobject.Object) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if !isGiven(object[name]) {
			delete(object, name)
			continue
		}
		if slices.Contains(apiFields, name) {
			continue
		}
		delete(object, name)
		r.leaveOutOnce("a message's " + name)
	}
}

func (r *reading) leaveOutOnce(what string) {
	// Past these, a note says only that there are more.
	if len(r.leftOut) <= records.MaxTallied && !slices.Contains(r.leftOut, what) {
		r.leftOut = append(r.leftOut, what)
	}
}
