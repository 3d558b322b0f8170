package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// readCase makes a case of a record. Its default id is its place among the records, which blank lines do not move.
func (s settings) readCase(fields records.Fields, ordinal int) (*plugins.Case, error) {
	id, idErr := fields.Text(namesOr(s.Columns.ID, "id", "custom_id")...)
	category, categoryErr := fields.Text(cmp.Or(s.Columns.Category, "category"))
	expect, expectErr := check.Parse(fields.Structured(cmp.Or(s.Columns.Expect, "expect")))
	if err := cmp.Or(idErr, categoryErr, expectErr); err != nil {
		return nil, err
	}
	c := &plugins.Case{
		Id:       cmp.Or(strings.TrimSpace(id), strconv.Itoa(ordinal)),
		Category: strings.TrimSpace(category),
		Expect:   expect,
		Request:  &plugins.Request{IgnoreEos: s.IgnoreEOS},
	}
	read := s.readRequest
	if fields.Get("custom_id") != nil && fields.Get("body") != nil {
		read = s.readBatchRequest
	}
	if err := read(fields, c); err != nil {
		return nil, err
	}
	return c, cases.Check(c)
}

func (s settings) readRequest(fields records.Fields, c *plugins.Case) error {
	names := namesOr(s.Columns.MaxTokens, "max_tokens", "max_completion_tokens")
	maxTokens, given, err := fields.Count(cases.MaxTokens, names...)
	if err != nil {
		return err
	}
	if given && maxTokens == 0 {
		return errors.New("max_tokens must be at least 1")
	}
	c.Request.MaxTokens = uint32(cmp.Or(maxTokens, s.MaxTokens))

	system, err := fields.Text(cmp.Or(s.Columns.System, "system"))
	if err != nil {
		return err
	}
	if system != "" {
		c.Request.Messages = []*plugins.Message{{Role: "system", Content: system}}
	}
	isConversation, err := s.Columns.holdConversation(fields)
	if err != nil {
		return err
	}
	if isConversation {
		return s.readConversation(fields, c)
	}
	return s.readPrompt(fields, c.Request)
}

// holdConversation says whether a record's messages are to be sent, or else its prompt.
func (c columns) holdConversation(fields records.Fields) (bool, error) {
	hasPrompt := fields.Get(c.promptNames()...) != nil
	hasMessages := fields.Get(c.messageNames()...) != nil
	switch {
	case !hasPrompt && !hasMessages:
		return false, fields.Lacks(c.promptNames()[0] + " and no " + c.messageNames()[0])
	case hasPrompt != hasMessages:
		return hasMessages, nil
	case c.Prompt == "" && c.Messages == "":
		return false, errors.New("the record has both prompt and messages; name the one to send in columns")
	}
	return c.Prompt == "", nil
}

func (s settings) readPrompt(fields records.Fields, request *plugins.Request) error {
	names := s.Columns.promptNames()
	if fields.Get(names...).Type() == fastjson.TypeArray {
		request.Messages = nil
		if json.Unmarshal(fields.Structured(names...), &request.TokenIds) != nil {
			return errors.New("a prompt is text or a list of token ids")
		}
		return nil
	}
	prompt, err := fields.Text(names...)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(prompt) == "":
		return errors.New("the prompt is empty")
	case len(request.Messages) > 0:
		request.Messages = append(request.Messages, plugins.User(prompt))
	default:
		request.Prompt = prompt
	}
	return nil
}

// agentsFields are the fields of a body that the agent writes itself.
var agentsFields = []string{"messages", "prompt", "max_tokens", "max_completion_tokens", "stream", "stream_options"}

// readBatchRequest keeps the fields of the body, but for the model, which is the arm's.
func (s settings) readBatchRequest(fields records.Fields, c *plugins.Case) error {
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
	for _, name := range agentsFields {
		delete(rest, name)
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
