package check

import (
	"fmt"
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
		`{"json": [1]}`:                       {"```json\n[1]\n```", "```json\n[2]\n```"},
		`{"complete": true, "contains": "x"}`: {"x", "y"},
	} {
		parsed, err := Parse([]byte(expect))
		Must(t, err)
		compiled, err := Compile(parsed)
		Must(t, err)
		passes := func(text, finish string) bool {
			return compiled.Judge(&plugins.Answer{Text: []byte(text), FinishReason: finish}) == nil
		}
		Equal(t, expect+" passes the right answer", passes(answers.right, "stop"), true)
		Equal(t, expect+" passes a wrong answer", passes(answers.wrong, "stop"), false)
		Equal(t, expect+" passes a cut answer", passes(answers.right, "length"), !parsed.Complete)
	}
}

func TestWrongChecksAreRefused(t *testing.T) {
	for expect, cause := range map[string]string{
		`{"contain": "a"}`: `did you mean "contains"`,
		`{"regex": "("}`:   "missing closing",
		`{"equals": [1]}`:  "equals cannot be [1]",
		`{"contains": {}}`: "contains cannot be {}",
		`[1]`:              "expect is text",
		`{"schema": {"$ref": "file:///schema.json"}}`: "schema",
	} {
		_, err := Parse([]byte(expect))
		Says(t, fmt.Sprint(err), cause)
	}
}

func TestAPatternAndASchemaAreCompiledOnce(t *testing.T) {
	var checks []*Check
	for range 2 {
		expect, err := Parse([]byte(`{"regex": "^a+$", "schema": {"type": "object"}}`))
		Must(t, err)
		check, err := Compile(expect)
		Must(t, err)
		checks = append(checks, check)
	}
	Equal(t, "the pattern", checks[0].regex == checks[1].regex, true)
	Equal(t, "the schema", checks[0].schema == checks[1].schema, true)
}
