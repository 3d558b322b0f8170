package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

// sentChats is a tree of the recorded chats that a draw has sent, with a level for each message.
type sentChats struct {
	text string
	// next is sorted by text, so that the one which starts most like another text is a neighbour of its place.
	next []*sentChats
	// tokens is the length of the prompt that ended here, if one did.
	tokens int
}

// textsOf lays a request out as most chat templates do, with the tools after the system message.
func textsOf(request *plugins.Request) []string {
	var texts []string
	for _, message := range request.Messages {
		text := message.Role + "\n" + message.Content
		for _, call := range message.ToolCalls {
			text += "\n" + call.Name + " " + call.Arguments
		}
		texts = append(texts, text)
	}
	// The source has encoded this, so it parses.
	body, _ := jsonobject.Parse(request.BodyJson)
	tools := string(body["tools"])
	if tools == "" {
		return texts
	}
	if request.Messages[0].Role == system {
		return slices.Insert(texts, 1, tools)
	}
	return slices.Insert(texts, 0, tools)
}

// add returns what a chat has after the longest start that it shares with another. If it goes on from the very end
// of one, as an agent's next turn does, that end is returned too.
func (node *sentChats) add(texts []string, tokens int) (extended *sentChats, unshared []string) {
	for _, text := range texts {
		at, found := slices.BinarySearchFunc(node.next, text, func(n *sentChats, text string) int {
			return strings.Compare(n.text, text)
		})
		if !found {
			if len(unshared) == 0 && len(node.next) == 0 {
				extended = node
			}
			shared := 0
			for _, neighbour := range node.next[max(0, at-1):min(at+1, len(node.next))] {
				shared = max(shared, commonStart(neighbour.text, text))
			}
			unshared = append(unshared, strings.ToValidUTF8(text[shared:], ""))
			node.next = slices.Insert(node.next, at, &sentChats{text: text})
		}
		node = node.next[at]
	}
	node.tokens = tokens
	return extended, unshared
}

func commonStart(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// countRecorded asks the server for the length of a recorded prompt, and works out how much of it was sent before.
// Both are zero where it has no tokenizer.
func (w *Writer) countRecorded(ctx context.Context, turn *Turn) (tokens, reusable int, err error) {
	request := &plugins.Request{Messages: turn.Messages, BodyJson: turn.Fields.GetBodyJson()}
	tokens, err = w.draw.Tokenizer.Count(ctx, request)
	if errors.Is(err, plugins.ErrNoTokenizer) {
		return 0, 0, nil
	} else if err != nil {
		return 0, 0, err
	}
	extended, unshared := w.chats.add(textsOf(request), tokens)
	if extended != nil {
		return tokens, min(tokens, extended.tokens), nil
	}
	if len(unshared) == 0 {
		return tokens, tokens, nil
	}
	ids, err := w.draw.Tokenizer.Tokenize(ctx, strings.Join(unshared, "\n"))
	// Each unshared message has the template's marks too. Its role and a line break are in the text already.
	marks := len(unshared) * max(0, w.user-3)
	return tokens, max(0, tokens-len(ids)-marks), err
}
