package dataset

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

const errToolForm = unplayable("a tool call in a form that the API does not take")

// Training sets give a call and its result speakers of their own.
var (
	callSpeakers   = []string{"function_call", "tool_call"}
	resultSpeakers = []string{"function_response", "tool_response", "observation", "ipython", "environment"}
)

// toolCalls rewrites one conversation's calls and results as the API takes them. Training sets leave out the ids that
// join the two, and write arguments as an object where the API wants text.
type toolCalls struct {
	made int
	// unanswered holds the ids of the last calls, until their results come.
	unanswered []string
}

func (t *toolCalls) rewrite(message jsonobject.Object) error {
	speaker := speakerOf(message)
	switch {
	case hasToolParts(message):
		return errToolForm
	case slices.Contains(callSpeakers, speaker):
		return t.rewriteCallSpeaker(message)
	case slices.Contains(resultSpeakers, speaker) && len(t.unanswered) == 0:
		return errToolForm
	case slices.Contains(resultSpeakers, speaker), speaker == tool:
		message[speakerKey(message)] = jsonobject.Encode(tool)
		t.joinResult(message)
	case roles[speaker] == user:
		t.unanswered = nil
	case isGiven(message["tool_calls"]):
		return t.rewriteCalls(message, message["tool_calls"])
	}
	return nil
}

// hasToolParts finds Anthropic's form, in which calls and results are parts of the content.
func hasToolParts(message jsonobject.Object) bool {
	type part struct{ Type string }
	var parts []part
	if !bytes.HasPrefix(message["content"], []byte("[")) || json.Unmarshal(message["content"], &parts) != nil {
		return false
	}
	return slices.ContainsFunc(parts, func(p part) bool { return p.Type == "tool_use" || p.Type == "tool_result" })
}

// rewriteCallSpeaker reads a message whose text is a call, or a list of them.
func (t *toolCalls) rewriteCallSpeaker(message jsonobject.Object) error {
	key := textKey(message)
	calls := message[key]
	delete(message, key)
	message[speakerKey(message)] = jsonobject.Encode(assistant)
	return t.rewriteCalls(message, calls)
}

func (t *toolCalls) rewriteCalls(message jsonobject.Object, written json.RawMessage) error {
	if inner, isText := asText(written); isText {
		written = bytes.TrimSpace([]byte(inner))
	}
	if bytes.HasPrefix(written, []byte("{")) {
		written = slices.Concat([]byte("["), written, []byte("]"))
	}
	var calls []jsonobject.Object
	if json.Unmarshal(written, &calls) != nil {
		return errToolForm
	}
	for i, call := range calls {
		if call["function"] == nil {
			id := call["id"]
			delete(call, "id")
			calls[i] = jsonobject.Object{"id": id, "function": jsonobject.Encode(call)}
		}
		if err := t.completeCall(calls[i]); err != nil {
			return err
		}
	}
	message["tool_calls"] = jsonobject.Encode(calls)
	return nil
}

func (t *toolCalls) completeCall(call jsonobject.Object) error {
	var called jsonobject.Object
	if json.Unmarshal(call["function"], &called) != nil || !isGiven(called["name"]) {
		return errToolForm
	}
	if !isGiven(called["arguments"]) {
		called["arguments"] = json.RawMessage("{}")
	}
	if _, isText := asText(called["arguments"]); !isText {
		called["arguments"] = jsonobject.Encode(string(called["arguments"]))
	}
	t.made++
	id, _ := asText(call["id"])
	if id == "" {
		// Mistral's templates take only ids of nine letters and digits.
		id = fmt.Sprintf("call%05d", t.made)
	}
	t.unanswered = append(t.unanswered, id)
	call["id"] = jsonobject.Encode(id)
	call["type"] = jsonobject.Encode("function")
	call["function"] = jsonobject.Encode(called)
	return nil
}

// joinResult gives a result that names no call the earliest one that has no result.
func (t *toolCalls) joinResult(message jsonobject.Object) {
	if len(t.unanswered) == 0 {
		return
	}
	if !isGiven(message["tool_call_id"]) {
		message["tool_call_id"] = jsonobject.Encode(t.unanswered[0])
	}
	t.unanswered = t.unanswered[1:]
}

func isGiven(value json.RawMessage) bool { return value != nil && string(value) != "null" }

func asText(value json.RawMessage) (text string, isText bool) {
	isText = bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil
	return text, isText
}
