package dataset

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

// turn is one request's part of a recorded conversation. A case's state lists those after the first.
type turn struct {
	// Recorded is what the file has as the answer to the turn before.
	Recorded []*plugins.Message
	Messages []*plugins.Message
}

// splitTurns cuts a conversation at each of the model's answers, be it to the user or a call of tools. A closing answer
// is what the server is asked for.
func splitTurns(messages []*plugins.Message) []turn {
	first := slices.IndexFunc(messages, isFromUser)
	turns := []turn{{Messages: slices.Clone(messages[:first+1])}}
	var answer []*plugins.Message
	for _, message := range messages[first+1:] {
		current := &turns[len(turns)-1]
		switch {
		case message.Role == assistant:
			answer = append(answer, message)
		case len(answer) > 0:
			turns = append(turns, turn{Recorded: answer, Messages: []*plugins.Message{message}})
			answer = nil
		default:
			current.Messages = append(current.Messages, message)
		}
	}
	return turns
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

func nextTurn(_ context.Context, s settings, exchange *plugins.Exchange) (*plugins.Request, error) {
	var later []turn
	if err := json.Unmarshal(exchange.GetCase().GetState(), &later); err != nil {
		return nil, err
	}
	if int(exchange.GetTurn()) > len(later) {
		return nil, nil
	}
	next := later[exchange.GetTurn()-1]
	answer := exchange.GetAnswer()
	if len(next.Recorded) > 0 && (s.History == "recorded" || !next.canFollow(answer)) {
		request := plugins.Continue(exchange)
		request.Messages = slices.Concat(exchange.GetRequest().GetMessages(), next.Recorded, next.Messages)
		return request, nil
	}
	if isBlank(string(answer.GetText())) && len(answer.GetToolCalls()) == 0 {
		// Thinking took all of max_tokens. Quoting it makes the context grow as an answer of that length would.
		thinking := &plugins.Answer{Text: answer.GetReasoning()}
		exchange = &plugins.Exchange{Request: exchange.GetRequest(), Answer: thinking}
	}
	return plugins.Continue(exchange, next.Messages...), nil
}

// canFollow reports whether the server's answer can stand in for the recorded one. The results of tools belong to the
// recorded calls, and the file has none for the server's own.
func (t turn) canFollow(answer *plugins.Answer) bool {
	bringsResults := t.Messages[0].Role == tool || t.Messages[0].Role == function
	return !bringsResults && len(answer.GetToolCalls()) == 0 && !isBlank(string(answer.GetText()))
}
