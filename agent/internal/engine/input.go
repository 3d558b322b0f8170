package engine

import (
	"encoding/json"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

// inputField holds what a request for embeddings is about: text, token ids, or a list of either.
const inputField = "input"

// isEmbeddingsPath holds for the routes of OpenAI's API and of llama.cpp's and Ollama's own, which share their input.
func isEmbeddingsPath(path string) bool {
	route, _, _ := strings.Cut(path, "?")
	return strings.HasSuffix(route, "/embeddings") || strings.HasSuffix(route, "/embed")
}

// inputs splits an input into those that each get a vector.
func inputs(input json.RawMessage) (each []json.RawMessage, isList bool) {
	if json.Unmarshal(input, new([]int32)) == nil || json.Unmarshal(input, &each) != nil {
		return []json.RawMessage{input}, false
	}
	return each, true
}

// leadInput puts the nonce in front of each input, and reports whether it could.
func (n Nonce) leadInput(input json.RawMessage) (json.RawMessage, bool) {
	each, isList := inputs(input)
	for i, one := range each {
		var text string
		var ids []int32
		switch {
		case string(one) == "null":
			return input, false
		case json.Unmarshal(one, &text) == nil:
			each[i] = jsonobject.Encode(string(n) + text)
		case json.Unmarshal(one, &ids) == nil:
			each[i] = jsonobject.Encode(append(n.ids(), ids...))
		default:
			return input, false
		}
	}
	if isList {
		return jsonobject.Encode(each), true
	}
	return each[0], true
}

// TakesNonce is false for a request with a path of its own, unless it asks for embeddings in a form that is known.
func TakesNonce(request *plugins.Request) bool {
	if request.Path == "" {
		return true
	}
	_, led := Nonce("").leadInput(checkedObject(request.BodyJson)[inputField])
	return led && isEmbeddingsPath(request.Path)
}

// vectorsDue is how many embeddings the response must hold, or zero where its form is not known.
func vectorsDue(path string, body jsonobject.Object) int {
	if path != embeddingsPath || body[inputField] == nil {
		return 0
	}
	each, _ := inputs(body[inputField])
	return len(each)
}
