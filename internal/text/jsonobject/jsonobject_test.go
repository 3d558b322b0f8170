package jsonobject

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMerge(t *testing.T) {
	for _, c := range []struct{ under, over, want string }{
		{``, ``, `{}`},
		{`{"b": 1, "a": 1}`, `{"b": 2.50}`, `{"a":1,"b":2.50}`},
		{`{"a": {"x": 1, "y": 1}}`, `{"a": {"y": 2}}`, `{"a":{"x":1,"y":2}}`},
		{`{"a": {"x": 1}}`, `{"a": null}`, `{"a":null}`},
		{`{"a": [1]}`, `{"a": [2]}`, `{"a":[2]}`},
	} {
		under, err := Parse(c.under)
		Must(t, err)
		over, err := Parse(c.over)
		Must(t, err)
		Equal(t, c.over+" over "+c.under, string(Encode(Merge(under, over))), c.want)
	}
}

func TestParseRefusesOtherValues(t *testing.T) {
	for _, source := range []string{`[]`, `"a"`, `{`} {
		_, err := Parse(source)
		Equal(t, source+" is refused", err != nil, true)
	}
}

func FuzzEncodingIsThatOfTheStandardLibrary(f *testing.F) {
	for _, source := range []string{
		`{}`, `null`, ` { "b" : [ 1.50, {"z": 1, "a": "<\u00e9\/>"} ], "a&": null, "b\n": "\ud800" }`,
		`{"a": 1, "a": {"x": 2}}`, `{"a": {"x": 1}, "a": {"y": 2}}`, "{\"a\": \"\u2028\u007f\"}", "\x00\b\t\"",
		`{"a": 1} x`, `{"a": null}`, ` `,
	} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if source == "" || !utf8.ValidString(source) {
			t.Skip("the two spell the replacement character differently")
		}
		Equal(t, "as text", string(Encode(source)), string(must(json.Marshal(source))))
		var want map[string]json.RawMessage
		wantErr := json.Unmarshal([]byte(source), &want)
		got, err := Parse(source)
		Equal(t, "refused", err != nil, wantErr != nil)
		if err == nil {
			twice := []map[string]json.RawMessage{want, want}
			Equal(t, "as objects", string(Encode([]Object{got, got})), string(must(json.Marshal(twice))))
		}
	})
}
