package check

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestChecks(t *testing.T) {
	for expect, answers := range map[string]struct{ right, wrong string }{
		`"complete"`:                          {"done", " \n"},
		`"Paris"`:                             {"It is Paris.", "It is Lyon."},
		`{"equals": 42}`:                      {" 42\n", "42."},
		`{"contains": ["a", "b"]}`:            {"b and a", "only a"},
		`{"regex": "^\\d+$"}`:                 {"123", "12a"},
		`{"json": {"a": [1, 2], "b": null}}`:  {`{"b": null, "a": [1, 2.0]}`, `{"a": [2, 1], "b": null}`},
		`{"schema": {"required": ["name"]}}`:  {`{"name": 1}`, `{"title": 1}`},
		`{"complete": true, "contains": "x"}`: {"x", "y"},
	} {
		parsed, err := Parse([]byte(expect))
		Must(t, err)
		compiled, err := Compile(parsed)
		Must(t, err)
		Must(t, compiled.Judge(&plugins.Answer{Text: []byte(answers.right), FinishReason: "stop"}))
		Equal(t, expect+" passes a wrong answer", compiled.Judge(&plugins.Answer{Text: []byte(answers.wrong), FinishReason: "stop"}) == nil, false)
		Equal(t, expect+" minds a cut", compiled.Judge(&plugins.Answer{Text: []byte(answers.right), FinishReason: "length"}) != nil, parsed.Complete)
	}
}

func TestWrongChecksAreRefused(t *testing.T) {
	for expect, cause := range map[string]string{
		`{"contain": "a"}`: `did you mean "contains"`, `{"regex": "("}`: "missing closing", `[1]`: "expect is text",
		`{"schema": {"$ref": "file:///schema.json"}}`: "schema",
	} {
		if _, err := Parse([]byte(expect)); err == nil {
			t.Errorf("%s is accepted", expect)
		} else {
			Says(t, err.Error(), cause)
		}
	}
}
