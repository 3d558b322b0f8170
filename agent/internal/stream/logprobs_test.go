package stream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// spelledTokens reads one choice, and writes each of its tokens as its letter with those of its alternatives.
func spelledTokens(choice string) string {
	body := `data: {"choices": [{"finish_reason": "stop", ` + strings.ReplaceAll(choice, "\n", "") + "}]}\n\n"
	row := &pb.Row{}
	response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}
	Read(response, row, Options{Clock: func() int64 { return 0 }, Tokens: true})
	letters := map[uint64]string{hashOf([]byte("a")): "a", hashOf([]byte("b")): "b", hashOf([]byte{200}): "part"}
	spelled := row.Error
	for _, token := range row.Tokens {
		spelled += letters[token.Text] + "("
		for i, alternative := range token.Alternatives {
			spelled += fmt.Sprintf("%s%.2f", letters[alternative], token.Probabilities[i])
		}
		spelled += ")"
	}
	return spelled
}

func TestLogprobsInEachForm(t *testing.T) {
	chat := func(top string) string {
		return `"delta": {"content": "a"}, "logprobs": {"content": [{"token": "a", "top_logprobs": [` + top + `]}]}`
	}
	for name, c := range map[string]struct{ choice, want string }{
		"chat": {chat(`{"token": "a", "logprob": -0.7}, {"bytes": [98], "logprob": -2}`), "a(a0.50b0.14)"},
		"completions": {
			`"text": "ab", "logprobs": {"tokens": ["a", "b"], "top_logprobs": [{"a": -0.7, "b": -2}, null]}`,
			"a(a0.50b0.14)b()",
		},
		"part of a character": {
			chat(`{"token": "a", "logprob": -0.7}, {"token": "?", "bytes": [200], "logprob": -2}`), "a(a0.50part0.14)",
		},
		"a stray list": {chat(`{"token": "b", "logprob": -0.7}`), "a()"},
		"a stray list that has the token": {
			`"logprobs": {"content": [{"token": "a", "logprob": -1, "top_logprobs": [{"token": "a", "logprob": -3}]}]}`,
			"a()",
		},
		"spelled alike":   {chat(`{"token": "a", "logprob": -0.7}, {"token": "a", "logprob": -2}`), "a(a0.63)"},
		"impossible":      {chat(`{"token": "a", "logprob": 0}, {"token": "b", "logprob": -999}`), "a(a1.00b0.00)"},
		"logits":          {chat(`{"token": "a", "logprob": 12}`), "a()"},
		"not a number":    {chat(`{"token": "a", "logprob": -0.7}, {"token": "b", "logprob": null}`), "a()"},
		"no alternatives": {chat(""), "a()"},
		"no logprobs":     {`"delta": {"reasoning": "a"}, "logprobs": null`, "a()"},
		"no output":       {`"delta": {"role": "assistant"}`, ""},
	} {
		Equal(t, name, spelledTokens(c.choice), c.want)
	}
}

func TestTextThatAParserHeldBackIsNoTokenOfItsOwn(t *testing.T) {
	listed := event(1, `"choices": [{"delta": {}, "logprobs": {"content": [{"token": "a"}, {"token": "b"}]}}]`)
	for counted, want := range map[int]int{2: 2, 3: 2, 9: 3} {
		body := listed.data + delta(2, `"content": "ab"`).data + finish(3, "stop", counted).data
		row := &pb.Row{}
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}
		Read(response, row, Options{Clock: func() int64 { return 0 }, Tokens: true})
		Equal(t, fmt.Sprint("tokens where usage counts ", counted), len(row.Tokens), want)
	}
}
