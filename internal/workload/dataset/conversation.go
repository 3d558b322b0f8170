package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
)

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
	_, startsWithText := asText(listed[0])
	alternating := name == r.Columns.Messages && startsWithText
	switch {
	case alternating, name == cmp.Or(r.Columns.Turns, "turns") && !hasSpeaker(listed[0]):
		turns, err = r.splitTexts(listed, alternating)
		return turns, true, err
	case startsWithText:
		const message = "%s lists texts with no speakers; columns: {messages: %[1]s} reads them as questions and " +
			"answers in turn, and columns: {turns: %[1]s} as questions alone"
		return nil, false, fmt.Errorf(message, name)
	}
	return r.splitMessages(listed, name == "conversation")
}

func (r *reading) splitMessages(listed []json.RawMessage, inLog bool) (turns []turn, isRecording bool, err error) {
	messages := r.c.Request.Messages
	var calls toolCalls
	for i, encoded := range listed {
		var object jsonobject.Object
		if json.Unmarshal(encoded, &object) != nil {
			return nil, false, fmt.Errorf("message %d: expected an object with a role and content", i+1)
		}
		isRecording = isRecording || isShareGPT(object)
		if err := calls.rewrite(object); err != nil {
			return nil, false, err
		}
		message, err := r.readMessage(object, inLog)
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

func hasSpeaker(encoded json.RawMessage) bool {
	var message jsonobject.Object
	return json.Unmarshal(encoded, &message) == nil && (message["role"] != nil || isShareGPT(message))
}
