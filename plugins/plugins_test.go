package plugins

import (
	"context"
	"fmt"
	"slices"
	"testing"
)

type testSettings struct {
	Size    int      `json:"size" doc:"How large."`
	Tags    []string `json:"tags,omitempty"`
	Ratio   *float64
	Ignored bool `json:"-"`
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func TestSettingsAreDescribedByTheirTags(t *testing.T) {
	description, err := Definition[testSettings]{Defaults: testSettings{Size: 3}}.Workload().Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for _, s := range description.Settings {
		got += fmt.Sprintf("%s|%s|%s|%s;", s.Name, s.Type, s.DefaultJson, s.Doc)
	}
	expect(t, "settings", got, "size|integer|3|How large.;tags|array||;ratio|number||;")
}

func TestSettingsLieOverUntouchedDefaults(t *testing.T) {
	defaults := testSettings{Size: 3, Tags: []string{"a", "b"}}
	echo := func(_ context.Context, s testSettings) (*Shape, error) {
		return Invalid("", "%d %v", s.Size, s.Tags), nil
	}
	workload := Definition[testSettings]{Defaults: defaults, Validate: echo}.Workload()
	for _, c := range []struct{ settings, want string }{
		{`{"tags": ["c"]}`, "3 [c]"},
		{`{"size": 4}`, "4 [a b]"},
		{`{"size": "big"}`, "size: expected integer, found string"},
		{`{"colour": 1}`, `colour: unknown field "colour"`},
	} {
		shape, err := workload.Validate(t.Context(), c.settings)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, c.settings, shape.Problems[0].Message, c.want)
	}
}

func TestContinueKeepsWhereARequestGoes(t *testing.T) {
	last := &Request{Prompt: "one", Headers: map[string]string{"X-Session": "7"}, PreferredModel: "a", NoTemplate: true}
	next := Continue(&Exchange{Request: last})
	expect(t, "kept", fmt.Sprintln(next.Headers, next.PreferredModel, next.NoTemplate), "map[X-Session:7] a true\n")
}

func TestContinueAddsTheAnswerAndKeepsTheRest(t *testing.T) {
	// Spare room would let a careless append write into the earlier request.
	earlier := slices.Grow([]*Message{User("one")}, 4)
	for name, last := range map[string]*Request{
		"a prompt": {Prompt: "one", BodyJson: "{}", MaxTokens: 5, IgnoreEos: true, PromptTokens: 9},
		"messages": {Messages: earlier, BodyJson: "{}", MaxTokens: 5, IgnoreEos: true},
	} {
		next := Continue(&Exchange{Request: last, Answer: &Answer{Text: []byte("caf\xe9")}}, User("two"))
		got := fmt.Sprintln(next.BodyJson, next.MaxTokens, next.IgnoreEos, next.PromptTokens)
		for _, message := range next.Messages {
			got += message.Role + ":" + message.Content + " "
		}
		expect(t, name, got, "{} 5 true 0\nuser:one assistant:caf\uFFFD user:two ")
	}
	expect(t, "past the earlier messages", fmt.Sprint(earlier[:2][1]), "<nil>")
}
