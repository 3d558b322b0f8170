package sim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

const (
	messagesRoute  = "/v1/messages"
	responsesRoute = "/v1/responses"
)

// generateTyped serves the Messages and Responses APIs as engines do, by turning a request into one of chat.
func (s *Server) generateTyped(w http.ResponseWriter, r *http.Request, body *request) {
	switch {
	case !body.Stream:
		refuse(w, http.StatusBadRequest, "the simulator serves this route only as a stream")
		return
	case r.URL.Path == messagesRoute && body.MaxTokens == 0:
		refuse(w, http.StatusBadRequest, "max_tokens is required")
		return
	case r.URL.Path == messagesRoute:
		body.Messages = append(systemMessage(body.System), withoutBlocks(body.Messages)...)
	default:
		body.Messages = append(systemMessage(body.Instructions), inputMessages(body.Input)...)
		body.MaxTokens = body.MaxOutputTokens
	}
	body.route = r.URL.Path
	body.StreamOptions.IncludeUsage = true
	for i, tool := range body.Tools {
		body.Tools[i].Function.Name = tool.Name
	}
	s.generate(w, r, body)
}

func systemMessage(content json.RawMessage) []message {
	if content == nil {
		return nil
	}
	return []message{{Role: "system", Content: content}}
}

// block is a part of a message of the Messages API.
type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text"`
	Content json.RawMessage `json:"content"`
}

// withoutBlocks gives each tool result a message of its own, and keeps only the text of an assistant's blocks.
func withoutBlocks(messages []message) (chat []message) {
	for _, m := range messages {
		var blocks []block
		_ = json.Unmarshal(m.Content, &blocks) // Plain text has none.
		switch {
		case m.Role == "assistant" && len(blocks) > 0:
			text := ""
			for _, b := range blocks {
				text += b.Text
			}
			chat = append(chat, message{Role: m.Role, Content: jsonobject.Encode(text)})
		case slices.ContainsFunc(blocks, func(b block) bool { return b.Type == "tool_result" }):
			for _, b := range blocks {
				chat = append(chat, message{Role: "tool", Content: b.Content})
			}
		default:
			chat = append(chat, m)
		}
	}
	return chat
}

// inputMessages reads the input of the Responses API: one text, or a list of items.
func inputMessages(input json.RawMessage) (chat []message) {
	var items []struct {
		message
		Type   string          `json:"type"`
		Output json.RawMessage `json:"output"`
	}
	if len(input) > 0 && json.Unmarshal(input, &items) != nil {
		return []message{{Role: "user", Content: input}}
	}
	for _, item := range items {
		switch cmp.Or(item.Type, "message") {
		case "message":
			chat = append(chat, item.message)
		case "function_call_output":
			chat = append(chat, message{Role: "tool", Content: item.Output})
		case "function_call":
			if len(chat) == 0 || chat[len(chat)-1].Role != "assistant" {
				chat = append(chat, message{Role: "assistant"})
			}
		}
	}
	return chat
}
