package sim

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
)

const defaultMaxTokens = 16

type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

type request struct {
	// route is set for the Messages and Responses APIs.
	route string

	Model               string          `json:"model"`
	Messages            []message       `json:"messages"`
	System              json.RawMessage `json:"system"`
	Instructions        json.RawMessage `json:"instructions"`
	Prompt              json.RawMessage `json:"prompt"`
	Input               json.RawMessage `json:"input"`
	Tokens              []int32         `json:"tokens"`
	MaxTokens           int             `json:"max_tokens"`
	MaxCompletionTokens int             `json:"max_completion_tokens"`
	MaxOutputTokens     int             `json:"max_output_tokens"`
	Stream              bool            `json:"stream"`
	IgnoreEOS           bool            `json:"ignore_eos"`
	ReturnTokenIDs      bool            `json:"return_token_ids"`
	Logprobs            json.RawMessage `json:"logprobs"`
	TopLogprobs         int             `json:"top_logprobs"`
	CacheSalt           string          `json:"cache_salt"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Name     string `json:"name"`
		Function struct {
			Name string `json:"name"`
		} `json:"function"`
	} `json:"tools"`
}

func (r *request) isChat() bool { return len(r.Messages) > 0 }

// wantsToolCall holds until the request brings a tool's result.
func (r *request) wantsToolCall() bool {
	return len(r.Tools) > 0 && r.isChat() && r.Messages[len(r.Messages)-1].Role != "tool"
}

func (r *request) tokenLimit() int {
	return max(1, cmp.Or(r.MaxCompletionTokens, r.MaxTokens, defaultMaxTokens))
}

// tokens applies a chat template of one token a message and one to start the answer.
func (r *request) tokens() []string {
	if !r.isChat() {
		return tokensOf(r.Prompt)
	}
	var tokens []string
	for _, message := range r.Messages {
		tokens = append(tokens, "<"+message.Role+">")
		tokens = append(tokens, tokensOf(message.Content)...)
	}
	return append(tokens, "<assistant>")
}

// tokensOf takes token ids, text, or any other JSON as it is spelled.
func tokensOf(content json.RawMessage) []string {
	var ids []int
	if json.Unmarshal(content, &ids) == nil {
		var tokens []string
		for _, id := range ids {
			tokens = append(tokens, "#"+strconv.Itoa(id))
		}
		return tokens
	}
	var text string
	if json.Unmarshal(content, &text) != nil {
		text = string(content)
	}
	return strings.Fields(text)
}

// canaryAnswer knows the canary's questions, as any trained model would.
func (r *request) canaryAnswer() (answer string, isCanary bool) {
	content := r.Prompt
	if r.isChat() {
		content = r.Messages[0].Content
	}
	var prompt string
	if json.Unmarshal(content, &prompt) != nil {
		return "", false
	}
	return canary.Recognize(canary.FromText(prompt))
}
