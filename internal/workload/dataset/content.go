package dataset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

const errEmptyPrompt = unplayable("an empty prompt")

// furtherContentNames are tried in turn for a record with no prompt and no messages.
var furtherContentNames = []string{"conversation", "turns", "instruction", "input"}

// contentNames lists every field that may hold what is sent.
func (c columns) contentNames() []string {
	if c.Turns != "" {
		return []string{c.Turns}
	}
	names := slices.Concat(c.promptNames(), c.messageNames())
	if c.Prompt == "" && c.Messages == "" {
		names = append(names, furtherContentNames...)
	}
	return names
}

// contentName returns the field to send, or "". One that the user named comes first.
func (r *reading) contentName() string {
	if r.Columns.Prompt == "" && r.Columns.Messages != "" && r.fields.Get(r.Columns.Messages) != nil {
		return r.Columns.Messages
	}
	return r.firstPresent(r.Columns.contentNames()...)
}

func (r *reading) readContent() error {
	if err := r.readSystem(); err != nil {
		return err
	}
	name := r.contentName()
	r.take(name)
	switch name {
	case "":
		return r.errNoContent()
	case r.Columns.Turns:
		return r.readConversation(name)
	}
	return r.readByName(name)
}

func (r *reading) errNoContent() error {
	switch {
	case r.fields.FromTable || slices.ContainsFunc(r.Columns.contentNames(), r.fields.IsNull):
		return errEmptyPrompt
	case r.Columns.Turns != "":
		return r.fields.Lacks(r.Columns.Turns)
	}
	return r.fields.Lacks(r.Columns.promptNames()[0] + " and no " + r.Columns.messageNames()[0])
}

// readByName tells the form of a record from the name of its content.
func (r *reading) readByName(name string) error {
	isOwn := name == r.Columns.Prompt || name == r.Columns.Messages
	messagesName := r.firstPresent(r.Columns.messageNames()...)
	switch {
	case name == messagesName, !isOwn && (name == "conversation" || name == "turns"):
		return r.readConversation(name)
	case !isOwn && messagesName != "":
		return r.readPromptAndMessages(name, messagesName)
	case !isOwn && name == "instruction":
		return r.readInstruction()
	case !isOwn && name == "input" && r.peekText("context") != "":
		return r.readQuestionOnContext()
	}
	return r.readPrompt(name)
}

func (r *reading) readSystem() error {
	system, err := r.takeText(r.Columns.systemNames()...)
	if system != "" {
		r.c.Request.Messages = []*plugins.Message{{Role: "system", Content: system}}
	}
	return err
}

// readPromptAndMessages takes the messages where the prompt only repeats their opening, as many chat sets do.
func (r *reading) readPromptAndMessages(promptName, messagesName string) error {
	r.take(messagesName)
	err := r.readConversation(messagesName)
	prompt := strings.TrimSpace(r.peekText(promptName))
	repeats := func(m *plugins.Message) bool { return m.Role == user && strings.TrimSpace(m.Content) == prompt }
	if err != nil || prompt == "" || slices.ContainsFunc(r.c.Request.Messages, repeats) {
		return err
	}
	return errors.New("the record has both prompt and messages; name the one to send in columns")
}

// readInstruction reads Alpaca's form: the task, then what it applies to. Dolly calls the latter context.
func (r *reading) readInstruction() error {
	instruction, instructionErr := r.fields.Text("instruction")
	input, inputErr := r.takeText("input", "context")
	if err := cmp.Or(instructionErr, inputErr); err != nil {
		return err
	}
	var history [][]string
	if json.Unmarshal(r.fields.Structured("history"), &history) == nil && allPairs(history) {
		r.take("history")
		for _, pair := range history {
			answer := &plugins.Message{Role: assistant, Content: pair[1]}
			r.c.Request.Messages = append(r.c.Request.Messages, plugins.User(pair[0]), answer)
		}
	}
	return r.setPrompt(paragraphs(instruction, input))
}

// readQuestionOnContext reads LongBench's form, where nearly all of the prompt is the context.
func (r *reading) readQuestionOnContext() error {
	question, err := r.fields.Text("input")
	if err != nil {
		return err
	}
	return r.setPrompt(paragraphs(r.peekText(r.take("context")), question))
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, isBlank), "\n\n")
}

func allPairs(lists [][]string) bool {
	return !slices.ContainsFunc(lists, func(list []string) bool { return len(list) != 2 })
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func (r *reading) readPrompt(name string) error {
	if r.fields.Get(name).Type() == fastjson.TypeArray {
		return r.readListedPrompt(name)
	}
	prompt, err := r.fields.Text(name)
	if err != nil {
		return err
	}
	if r.fields.FromTable && holdsMessages(prompt) {
		return r.readConversation(name)
	}
	return r.setPrompt(prompt)
}

// holdsMessages holds for a cell of text that stands for a list of messages, as a CSV file's must.
func holdsMessages(cell string) bool {
	var listed []json.RawMessage
	if json.Unmarshal([]byte(cell), &listed) != nil {
		return isPythonList(cell)
	}
	return len(listed) > 0 && hasSpeaker(listed[0])
}

func (r *reading) setPrompt(prompt string) error {
	request := r.c.Request
	request.Messages = append(request.Messages, plugins.User(prompt))
	if err := r.placeImages(request.Messages); err != nil {
		return err
	}
	if isBlank(prompt) && !r.needsChat {
		return errEmptyPrompt
	}
	if len(request.Messages) == 1 && !r.needsChat {
		request.Messages = nil
		request.Prompt = prompt
	}
	return nil
}

// readListedPrompt reads token ids, messages, or the texts of one request for embeddings.
func (r *reading) readListedPrompt(name string) error {
	list := r.fields.Structured(name)
	var ids []int32
	var texts []string
	switch {
	case string(list) == "[]":
		return errEmptyPrompt
	// A null would be decoded as the id 0.
	case !bytes.Contains(list, []byte("null")) && json.Unmarshal(list, &ids) == nil:
		r.dropSystem()
		r.c.Request.TokenIds = ids
		return nil
	case json.Unmarshal(list, new([]jsonobject.Object)) == nil:
		return r.readConversation(name)
	case json.Unmarshal(list, &texts) != nil:
		return errors.New("a prompt is text, or a list of token ids or of messages")
	case len(texts) == 1:
		return r.setPrompt(texts[0])
	case name != "input" || r.inBatch:
		return unplayable("several prompts in one request")
	}
	r.dropSystem()
	r.c.Request = &plugins.Request{Path: "/v1/embeddings", Headers: r.c.Request.Headers}
	r.body["input"] = list
	return nil
}

// dropSystem is for a request that has no place for a system message.
func (r *reading) dropSystem() {
	if len(r.c.Request.Messages) > 0 {
		r.leftOut = append(r.leftOut, r.firstPresent(r.Columns.systemNames()...))
		r.c.Request.Messages = nil
	}
}
