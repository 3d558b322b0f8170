package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

const assistant = "assistant"

// roles maps the speakers of ShareGPT and OpenAI files to the roles of the API.
var roles = map[string]string{
	"user": "user", "human": "user", "system": "system", "developer": "developer", "tool": "tool", "function": "function",
	assistant: assistant, "gpt": assistant, "chatgpt": assistant, "bing": assistant, "bard": assistant, "model": assistant,
}

func namesOr(own string, usual ...string) []string {
	if own != "" {
		return []string{own}
	}
	return usual
}

func (s datasetSettings) promptNames() []string { return namesOr(s.Columns.Prompt, "prompt") }

func (s datasetSettings) messageNames() []string {
	return namesOr(s.Columns.Messages, "messages", "conversations")
}

// readCase makes a case of a record. Its default id is its place among the records, which blank lines do not move.
func (s datasetSettings) readCase(fields records.Fields, ordinal int) (*plugins.Case, error) {
	id, idErr := fields.Text(namesOr(s.Columns.ID, "id", "custom_id")...)
	category, categoryErr := fields.Text(cmp.Or(s.Columns.Category, "category"))
	expect, expectErr := check.Parse(fields.Structured(cmp.Or(s.Columns.Expect, "expect")))
	if err := cmp.Or(idErr, categoryErr, expectErr); err != nil {
		return nil, err
	}
	c := &plugins.Case{
		Id: cmp.Or(strings.TrimSpace(id), strconv.Itoa(ordinal)), Category: strings.TrimSpace(category), Expect: expect,
		Request: &plugins.Request{IgnoreEos: s.IgnoreEOS},
	}
	read := s.readRequest
	if fields.Get("custom_id") != nil && fields.Get("body") != nil {
		read = s.readBatchRequest
	}
	if err := read(fields, c); err != nil {
		return nil, err
	}
	return c, checkCase(c, map[string]bool{})
}

func (s datasetSettings) readRequest(fields records.Fields, c *plugins.Case) error {
	tokens, given, err := fields.Count(maxTokens, namesOr(s.Columns.MaxTokens, "max_tokens", "max_completion_tokens")...)
	if err != nil {
		return err
	} else if given && tokens == 0 {
		return errors.New("max_tokens must be at least 1")
	}
	c.Request.MaxTokens = uint32(cmp.Or(tokens, s.MaxTokens))
	system, err := fields.Text(cmp.Or(s.Columns.System, "system"))
	if err != nil {
		return err
	}
	var opening []*plugins.Message
	if system != "" {
		opening = []*plugins.Message{{Role: "system", Content: system}}
	}
	hasPrompt, hasMessages := fields.Get(s.promptNames()...) != nil, fields.Get(s.messageNames()...) != nil
	switch {
	case hasPrompt && hasMessages && s.Columns.Prompt == "" && s.Columns.Messages == "":
		return errors.New("the record has both prompt and messages; name the one to send in columns")
	case hasMessages && (s.Columns.Prompt == "" || !hasPrompt):
		return s.readConversation(fields, opening, c)
	case !hasPrompt:
		return fmt.Errorf("the record has no %s and no %s, only %s; name yours in columns",
			s.promptNames()[0], s.messageNames()[0], text.Clip(strings.Join(fields.Names(), ", "), 200))
	}
	if fields.Get(s.promptNames()...).Type() == fastjson.TypeArray {
		if json.Unmarshal(fields.Structured(s.promptNames()...), &c.Request.TokenIds) != nil {
			return errors.New("a prompt is text or a list of token ids")
		}
		return nil
	}
	prompt, err := fields.Text(s.promptNames()...)
	if err == nil && strings.TrimSpace(prompt) == "" {
		err = errors.New("the prompt is empty")
	}
	if opening == nil {
		c.Request.Prompt = prompt
	} else {
		c.Request.Messages = slices.Concat(opening, []*plugins.Message{plugins.User(prompt)})
	}
	return err
}

// readBatchRequest keeps the fields of the body, but for the model, which is the arm's.
func (s datasetSettings) readBatchRequest(fields records.Fields, c *plugins.Case) error {
	rest, err := jsonobject.Parse(string(fields.Structured("body")))
	if err != nil {
		return fmt.Errorf("body is %w", err)
	}
	delete(rest, "model")
	url, err := fields.Text("url")
	if err != nil {
		return err
	}
	if url != "" && !strings.HasSuffix(url, "/completions") {
		c.Request = &plugins.Request{Path: url, BodyJson: string(jsonobject.Encode(rest))}
		return nil
	}
	if n, ok := rest["n"]; ok && string(n) != "1" {
		return errors.New("a row describes one answer, so n must be 1")
	}
	for _, taken := range []string{"messages", "prompt", "max_tokens", "max_completion_tokens", "stream", "stream_options"} {
		delete(rest, taken)
	}
	if len(rest) > 0 {
		c.Request.BodyJson = string(jsonobject.Encode(rest))
	}
	body, err := records.Object(fields.Get("body"))
	if err != nil {
		return err
	}
	return s.readRequest(body, c)
}

func (s datasetSettings) readConversation(fields records.Fields, opening []*plugins.Message, c *plugins.Case) error {
	var listed []jsonobject.Object
	if json.Unmarshal(fields.Structured(s.messageNames()...), &listed) != nil || len(listed) == 0 {
		return fmt.Errorf("%s must be a list of messages, with at least one", s.messageNames()[0])
	}
	_, isShareGPT := listed[0]["from"]
	messages := opening
	for i, object := range listed {
		message, err := readMessage(object)
		if err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
		messages = append(messages, message)
	}
	replay := s.Turns == "each" || s.Turns == "auto" && (isShareGPT || messages[len(messages)-1].Role == assistant)
	turns := splitTurns(messages)
	if len(turns) == 0 {
		return errors.New("the conversation has no message from the user")
	}
	c.Request.Messages = turns[0].Messages
	if replay && len(turns) > 1 {
		c.Conversation, c.State = true, jsonobject.Encode(turns[1:])
		return nil
	}
	for _, turn := range turns[1:] {
		c.Request.Messages = slices.Concat(c.Request.Messages, turn.Recorded, turn.Messages)
	}
	return nil
}

// splitTurns cuts a conversation at each answer to the user. A closing answer is what the server is asked for.
func splitTurns(messages []*plugins.Message) []laterTurn {
	first := slices.IndexFunc(messages, func(m *plugins.Message) bool { return m.Role == "user" })
	if first < 0 {
		return nil
	}
	turns := []laterTurn{{Messages: messages[: first+1 : first+1]}}
	var recorded []*plugins.Message
	for _, message := range messages[first+1:] {
		switch {
		case message.Role == assistant || message.Role != "user" && len(recorded) > 0:
			recorded = append(recorded, message)
		case len(recorded) > 0:
			turns, recorded = append(turns, laterTurn{recorded, []*plugins.Message{message}}), nil
		default:
			turns[len(turns)-1].Messages = append(turns[len(turns)-1].Messages, message)
		}
	}
	// A request may end with the results of tools, which the server is to answer.
	if len(recorded) > 0 && recorded[len(recorded)-1].Role != assistant {
		turns[len(turns)-1].Messages = append(turns[len(turns)-1].Messages, recorded...)
	}
	return turns
}

func readMessage(object jsonobject.Object) (*plugins.Message, error) {
	roleKey, contentKey := "role", "content"
	if _, ok := object["from"]; ok {
		roleKey, contentKey = "from", "value"
	}
	var speaker string
	_ = json.Unmarshal(object[roleKey], &speaker)
	message := &plugins.Message{Role: roles[strings.ToLower(speaker)]}
	if message.Role == "" {
		return nil, fmt.Errorf("%s is %q; expected user, assistant, system or tool", roleKey, text.Clip(speaker, 40))
	}
	content, hasContent := object[contentKey]
	isParts := strings.HasPrefix(string(content), "[") && roleKey == "role"
	if !isParts && json.Unmarshal(content, &message.Content) != nil && (hasContent || object["tool_calls"] == nil) {
		return nil, fmt.Errorf("it needs text in %s", contentKey)
	}
	delete(object, roleKey)
	if !isParts {
		delete(object, contentKey)
	}
	// ShareGPT's further fields are its own; an OpenAI message's are meant for the server.
	if len(object) > 0 && roleKey == "role" {
		message.ExtraJson = string(jsonobject.Encode(object))
	}
	return message, nil
}
