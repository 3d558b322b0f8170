package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// turn is one request's part of a recorded conversation. A case's state lists those after the first.
type turn struct {
	// Recorded is what the file has as the answer to the turn before.
	Recorded []*plugins.Message
	Messages []*plugins.Message
}

// readConversation adds a record's messages to those that the case opens with.
func (s settings) readConversation(fields records.Fields, c *plugins.Case) error {
	names := s.Columns.messageNames()
	var listed []jsonobject.Object
	if json.Unmarshal(fields.Structured(names...), &listed) != nil || len(listed) == 0 {
		return fmt.Errorf("%s must be a list of messages, with at least one", names[0])
	}
	shareGPT := isShareGPT(listed[0])
	messages := c.Request.Messages
	for i, object := range listed {
		message, err := readMessage(object)
		if err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
		messages = append(messages, message)
	}
	turns := splitTurns(messages)
	if len(turns) == 0 {
		return errors.New("the conversation has no message from the user")
	}
	isRecording := shareGPT || messages[len(messages)-1].Role == assistant
	setTurns(c, turns, s.Turns == "each" || s.Turns == "auto" && isRecording)
	return nil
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
	first := slices.IndexFunc(messages, func(m *plugins.Message) bool { return m.Role == user })
	if first < 0 {
		return nil
	}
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
