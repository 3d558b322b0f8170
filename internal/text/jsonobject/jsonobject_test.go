package jsonobject

import (
	"testing"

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
