package dataset

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

// turn is one request's part of a recorded conversation. A case's state lists those after the first.
type turn struct {
	// Recorded is what the file has as the answer to the turn before.
	Recorded []*plugins.Message
	Messages []*plugins.Message
}

// readConversation adds a record's messages to those that the case opens with.
func (r *reading) readConversation(name string) error {
	var listed []json.RawMessage
	if json.Unmarshal(r.fields.Structured(name), &listed) != nil {
		return r.errNoList(name)
	}
	if len(listed) == 0 {
		return unplayable("no messages")
	}
	turns, isRecording, err := r.split(name, listed)
	if err != nil {
		return err
	}
	if r.Turns == "first" {
		turns = turns[:1]
	}
	replay := r.Turns == "each" || r.Turns == "auto" && isRecording
	if replay && len(turns) > cases.MaxTurns {
		return fmt.Errorf("the conversation has %d turns, past the limit of %d turns", len(turns), cases.MaxTurns)
	}
	setTurns(r.c, turns, replay)
	return nil
}

func (r *reading) errNoList(name string) error {
	if isPythonList(r.peekText(name)) {
		return fmt.Errorf("%s is a list as Python prints it; write the cell as JSON, or save the file as Parquet", name)
	}
	return fmt.Errorf("%s must be a list of messages", name)
}

func isPythonList(cell string) bool {
	return strings.HasPrefix(cell, "[{'") && (strings.Contains(cell, "'role':") || strings.Contains(cell, "'from':"))
}

// split also says whether the messages record a conversation, and are not just one request with its history.
func (r *reading) split(name string, listed []json.RawMessage) (turns []turn, isRecording bool, err error) {
	if name == cmp.Or(r.Columns.Turns, "turns") && !hasSpeaker(listed[0]) {
		return r.splitQuestions(listed)
	}
	messages := r.c.Request.Messages
	for i, encoded := range listed {
		var object jsonobject.Object
		if json.Unmarshal(encoded, &object) != nil {
			return nil, false, fmt.Errorf("message %d: expected an object with a role and content", i+1)
		}
		isRecording = isRecording || isShareGPT(object)
		message, err := r.readMessage(object, name == "conversation")
		if err != nil {
			return nil, false, fmt.Errorf("message %d: %w", i+1, err)
		}
		messages = append(messages, message)
	}
	if !slices.ContainsFunc(messages, isFromUser) {
		return nil, false, unplayable("no message from the user")
	}
	if err := r.placeImages(messages); err != nil {
		return nil, false, err
	}
	if !slices.ContainsFunc(messages, asksSomething) {
		return nil, false, errEmptyPrompt
	}
	return splitTurns(messages), isRecording || messages[len(messages)-1].Role == assistant, nil
}

// splitQuestions reads MT-Bench's form, which lists only what the user says: as text, {content} or {text}.
func (r *reading) splitQuestions(listed []json.RawMessage) (turns []turn, isRecording bool, err error) {
	for i, encoded := range listed {
		var question string
		if json.Unmarshal(r.questionIn(encoded), &question) != nil {
			return nil, false, fmt.Errorf("turn %d must be text", i+1)
		}
		if isBlank(question) {
			return nil, false, unplayable("an empty turn")
		}
		turns = append(turns, turn{Messages: []*plugins.Message{plugins.User(question)}})
	}
	turns[0].Messages = slices.Concat(r.c.Request.Messages, turns[0].Messages)
	return turns, true, r.placeImages(turns[0].Messages)
}

// questionIn returns a turn's text. What else the turn says, such as a delay, is named as left out.
func (r *reading) questionIn(encoded json.RawMessage) json.RawMessage {
	var object jsonobject.Object
	if json.Unmarshal(encoded, &object) != nil || object == nil {
		return encoded
	}
	key := "content"
	if object[key] == nil {
		key = "text"
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if name != key && string(object[name]) != "null" {
			r.leaveOutOnce("a turn's " + name)
		}
	}
	return object[key]
}

func hasSpeaker(encoded json.RawMessage) bool {
	var message jsonobject.Object
	return json.Unmarshal(encoded, &message) == nil && (message["role"] != nil || isShareGPT(message))
}

// setTurns makes a case replay the turns one by one, or else send them as one request.
func setTurns(c *plugins.Case, turns []turn, replay bool) {
	c.Request.Messages = turns[0].Messages
	if replay && len(turns) > 1 {
		c.Conversation = true
		c.State = jsonobject.Encode(turns[1:])
		return
	}
	for _, later := range turns[1:] {
		c.Request.Messages = append(c.Request.Messages, later.Recorded...)
		c.Request.Messages = append(c.Request.Messages, later.Messages...)
	}
}

// splitTurns cuts a conversation at each answer to the user. A closing answer is what the server is asked for.
func splitTurns(messages []*plugins.Message) []turn {
	first := slices.IndexFunc(messages, isFromUser)
	turns := []turn{{Messages: slices.Clone(messages[:first+1])}}
	var answer []*plugins.Message
	for _, message := range messages[first+1:] {
		current := &turns[len(turns)-1]
		switch {
		case message.Role == assistant, message.Role != user && len(answer) > 0:
			answer = append(answer, message)
		case len(answer) > 0:
			turns = append(turns, turn{Recorded: answer, Messages: []*plugins.Message{message}})
			answer = nil
		default:
			current.Messages = append(current.Messages, message)
		}
	}
	// A request may end with the results of tools, which the server is to answer.
	if len(answer) > 0 && answer[len(answer)-1].Role != assistant {
		last := &turns[len(turns)-1]
		last.Messages = append(last.Messages, answer...)
	}
	return turns
}

func nextTurn(_ context.Context, s settings, exchange *plugins.Exchange) (*plugins.Request, error) {
	var later []turn
	if err := json.Unmarshal(exchange.GetCase().GetState(), &later); err != nil {
		return nil, err
	}
	if int(exchange.GetTurn()) > len(later) {
		return nil, nil
	}
	next := later[exchange.GetTurn()-1]
	request := plugins.Continue(exchange, next.Messages...)
	if s.History == "recorded" && len(next.Recorded) > 0 {
		request.Messages = slices.Concat(exchange.GetRequest().GetMessages(), next.Recorded, next.Messages)
	}
	return request, nil
}
