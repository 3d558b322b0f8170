package stream

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func FuzzAnyBytesGiveARowThatCanBeStored(f *testing.F) {
	f.Add(sample, uint16(40))
	f.Add("data: {\"error\": \"\xff\", \"id\": \"\xff\"}\n\n", uint16(1))
	f.Fuzz(func(t *testing.T, body string, split uint16) {
		at := min(int(split), len(body))
		whole, _ := play(arrival{0, body + "\n"})
		parts, _ := play(arrival{0, body[:at]}, arrival{0, body[at:] + "\n"})
		_, err := proto.Marshal(whole)
		Must(t, err)
		Equal(t, "a split gives the same row", proto.Equal(whole, parts), true)
		Equal(t, "a row has a cause exactly when it failed", whole.Error == "", whole.Ok)
	})
}

// at follows a path through what encoding/json decoded. An int indexes a list.
func at(value any, path ...any) any {
	for _, step := range path {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[fmt.Sprint(step)]
		if step == 0 {
			value = nil
		}
		if step == 0 && len(list) > 0 {
			value = list[0]
		}
	}
	return value
}

func firstText(values ...any) string {
	for _, value := range values {
		if text, _ := value.(string); text != "" {
			return text
		}
	}
	return ""
}

// repeatsAKey reports what JSON leaves open, and so where two readers may differ.
func repeatsAKey(decoder *json.Decoder) bool {
	opening, _ := decoder.Token()
	if _, nests := opening.(json.Delim); !nests {
		return false
	}
	for seen := map[json.Token]bool{}; decoder.More(); {
		if opening == json.Delim('{') {
			key, _ := decoder.Token()
			if seen[key] {
				return true
			}
			seen[key] = true
		}
		if repeatsAKey(decoder) {
			return true
		}
	}
	_, _ = decoder.Token()
	return false
}

func FuzzChunksReadAsEncodingJSONReadsThem(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"content":"a\u00e9\ud83d\ude00\n\/","reasoning":"b"}}],` +
		`"usage":{"prompt_tokens":3,"completion_tokens":2e1}}`)
	f.Add(`{"choices":[{"te\u0078t":"x","delta":null}],"usage":null}`)
	f.Add(`{"choices":[{"delta":{"content":7,"reasoning_content":"\\"}}],"usage":{"completion_tokens":-1}}`)
	f.Fuzz(func(t *testing.T, chunk string) {
		var want map[string]any
		if !utf8.ValidString(chunk) || strings.ContainsAny(chunk, "\r\n") || len(chunk) > 250 {
			t.Skip()
		}
		row, answer := play(arrival{0, "data: " + chunk + "\n\n" + `data: {"choices": [{"finish_reason": "stop"}]}`})
		isObject := json.Unmarshal([]byte(chunk), &want) == nil && want != nil
		if !isObject || repeatsAKey(json.NewDecoder(strings.NewReader(chunk))) {
			t.Skip()
		}
		failed := want["error"] != nil || want["object"] == "error"
		Equal(t, "failed", !row.Ok, failed)
		if failed {
			return
		}
		choice := at(want, "choices", 0)
		delta := at(choice, "delta")
		sameText(t, answer.Text, firstText(at(delta, "content"), at(choice, "text")))
		sameText(t, answer.Reasoning, firstText(at(delta, "reasoning_content"), at(delta, "reasoning")))
		tokens, _ := at(want, "usage", "completion_tokens").(float64)
		if tokens >= 1 && tokens < 1e9 && tokens == float64(uint32(tokens)) {
			Equal(t, "completion tokens", row.GetCompletionTokens(), uint32(tokens))
		}
	})
}

func sameText(t *testing.T, got []byte, want string) {
	t.Helper()
	// Half a surrogate pair has no one right reading.
	if !strings.ContainsRune(want, utf8.RuneError) {
		Equal(t, "text", string(got), want)
	}
}
