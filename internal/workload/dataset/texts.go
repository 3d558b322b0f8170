package dataset

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

// splitTexts reads a conversation whose items name no speaker, each being text, {content} or {text}. MT-Bench lists
// only what the user says; in UltraChat, questions and answers alternate.
func (r *reading) splitTexts(listed []json.RawMessage, alternating bool) ([]turn, error) {
	var turns []turn
	var recorded []*plugins.Message
	for i, encoded := range listed {
		var said string
		if json.Unmarshal(r.textIn(encoded), &said) != nil {
			return nil, fmt.Errorf("turn %d must be text", i+1)
		}
		if alternating && i%2 == 1 {
			recorded = []*plugins.Message{{Role: assistant, Content: said}}
			continue
		}
		if isBlank(said) {
			return nil, unplayable("an empty turn")
		}
		turns = append(turns, turn{Recorded: recorded, Messages: []*plugins.Message{plugins.User(said)}})
	}
	if !alternating {
		r.questions = measureQuestions(turns)
	}
	turns[0].Messages = slices.Concat(r.c.Request.Messages, turns[0].Messages)
	return turns, r.placeImages(turns[0].Messages)
}

// textIn returns a turn's text. What else the turn says, such as a delay, is named as left out.
func (r *reading) textIn(encoded json.RawMessage) json.RawMessage {
	var object jsonobject.Object
	if json.Unmarshal(encoded, &object) != nil || object == nil {
		return encoded
	}
	key := "content"
	if object[key] == nil {
		key = "text"
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if name != key && isGiven(object[name]) {
			r.leaveOutOnce("a turn's " + name)
		}
	}
	return object[key]
}

// questionBytes totals the first and the second of each pair of turns that were taken for the user's.
type questionBytes struct{ first, second int }

func measureQuestions(turns []turn) (q questionBytes) {
	for i := 1; i < len(turns); i += 2 {
		q.first += len(turns[i-1].Messages[0].Content)
		q.second += len(turns[i].Messages[0].Content)
	}
	return q
}

func (q *questionBytes) add(other questionBytes) {
	q.first += other.first
	q.second += other.second
}

// notes doubts that all turns are questions where every second one is far longer, as answers are.
func (q questionBytes) notes(fileName, column string) []*plugins.Note {
	const likeAnswers = 3
	if q.first == 0 || q.second < likeAnswers*q.first {
		return nil
	}
	const message = "every second turn in %s is about %d times as long as the one before, and all are sent as the " +
		"user's; if questions and answers alternate, say so with columns: {messages: %s}"
	return []*plugins.Note{{Message: fmt.Sprintf(message, fileName, q.second/q.first, column)}}
}
