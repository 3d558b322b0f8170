package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	user      = "user"
	assistant = "assistant"
)

// roles maps the speakers of ShareGPT and OpenAI files to the roles of the API.
var roles = map[string]string{
	user: user, "human": user,
	assistant: assistant, "gpt": assistant, "chatgpt": assistant,
	"bing": assistant, "bard": assistant, "model": assistant,
	"system": "system", "developer": "developer", "tool": "tool", "function": "function",
}

func isShareGPT(message jsonobject.Object) bool { return message["from"] != nil }

func readMessage(object jsonobject.Object) (*plugins.Message, error) {
	if isShareGPT(object) {
		return readShareGPTMessage(object)
	}
	return readOpenAIMessage(object)
}

// readShareGPTMessage takes the speaker and the text. Further fields are ShareGPT's own.
func readShareGPTMessage(object jsonobject.Object) (*plugins.Message, error) {
	role, err := readRole(object, "from")
	if err != nil {
		return nil, err
	}
	message := &plugins.Message{Role: role}
	if !readText(object, "value", &message.Content) {
		return nil, errors.New("it needs text in value")
	}
	return message, nil
}

// readOpenAIMessage keeps further fields, which are meant for the server, and content that is in parts.
func readOpenAIMessage(object jsonobject.Object) (*plugins.Message, error) {
	role, err := readRole(object, "role")
	if err != nil {
		return nil, err
	}
	delete(object, "role")
	message := &plugins.Message{Role: role}
	if !bytes.HasPrefix(object["content"], []byte("[")) {
		if !readText(object, "content", &message.Content) {
			return nil, errors.New("it needs text in content")
		}
		delete(object, "content")
	}
	if len(object) > 0 {
		message.ExtraJson = string(jsonobject.Encode(object))
	}
	return message, nil
}

func readRole(object jsonobject.Object, key string) (string, error) {
	var speaker string
	if json.Unmarshal(object[key], &speaker) == nil {
		if role, known := roles[strings.ToLower(speaker)]; known {
			return role, nil
		}
		if speaker == "function_call" || speaker == "observation" {
			return "", unplayable("a tool call in a form that the API does not take")
		}
	}
	return "", fmt.Errorf("%s is %q; expected user, assistant, system or tool", key, text.Clip(speaker, 40))
}

// readText reports whether the message has text under the key, or calls tools in its place.
func readText(object jsonobject.Object, key string, into *string) bool {
	if object[key] == nil {
		return object["tool_calls"] != nil
	}
	return json.Unmarshal(object[key], into) == nil
}
