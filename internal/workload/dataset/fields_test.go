package dataset

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

// described gives all that the first case's request holds besides its text.
func described(h *plugintest.Harness) string {
	r := h.Cases(1, 1)[0].Request
	var parts []string
	add := func(name, value, usual string) {
		if value != usual {
			parts = append(parts, name+"="+value)
		}
	}
	add("path", r.Path, "")
	add("body", r.BodyJson, "")
	add("model", r.PreferredModel, "")
	add("headers", fmt.Sprint(r.Headers), "map[]")
	add("no_template", fmt.Sprint(r.NoTemplate), "false")
	add("ignore_eos", fmt.Sprint(r.IgnoreEos), "false")
	return strings.Join(parts, " ")
}

func notesOf(h *plugintest.Harness, kind fmt.Stringer) string {
	var messages []string
	for _, note := range h.Shape().Notes {
		if note.Kind == kind {
			messages = append(messages, note.Message)
		}
	}
	return strings.Join(messages, "\n")
}

func leftOut(h *plugintest.Harness) string {
	_, fields, _ := strings.Cut(notesOf(h, plugins.NoteLeftOut), "requests: ")
	return strings.ReplaceAll(fields, " (line 1)", "")
}

func TestWhatARecordSaysIsSentOrNamed(t *testing.T) {
	plain := func(fields string) string { return `{"prompt": "a", ` + fields + "}" }
	batch := func(url, body string) string {
		return fmt.Sprintf(`{"custom_id": "a", "method": "POST", "url": %q, "body": {%s}}`, url, body)
	}
	const (
		chat     = "/v1/chat/completions"
		messages = `"messages": [{"role": "user", "content": "a"}]`
	)
	for _, c := range []struct{ record, settings, sent, leftOut string }{
		{plain(`"model": "lora-b"`), "", "model=lora-b", ""},
		{plain(`"model": "lora-b"`), `, "model": "record"`, `body={"model":"lora-b"}`, ""},
		{plain(`"model": "lora-b"`), `, "model": "arm"`, "", "model"},
		{plain(`"Temperature": 0.5, "stop": "\u001b", "seed": 7.0`), "",
			`body={"seed":7,"stop":"\u001b","temperature":0.5}`, ""},
		{plain(`"seed": "def f():", "tools": "none", "source": "web", "output": "b"`), "", "", "seed, tools, source"},
		{plain(`"tools": "[{\"name\": \"f\"}]"`), "",
			`body={"tools":[{"function":{"name":"f"},"type":"function"}]}`, ""},
		{plain(`"ignore_eos": true, "stream": true, "n": 1, "flag": true`), "", "ignore_eos=true", "flag"},
		{plain(`"stream": false, "n": 2`), "", "", "stream, n"},
		{plain(`"max_tokens": 1, "max_completion_tokens": 2`), "", "", "max_completion_tokens"},
		{plain(`"headers": {"X-A": 1, "Host": "h"}`), "", "headers=map[X-A:1]", "the header Host"},
		{plain(`"headers": ["a", "b"]`), "", "", "headers"},
		{plain(`"url": "/v1/completions"`), "", "no_template=true", ""},
		{plain(`"url": "https://example.com/page"`), "", "", "url"},
		{plain(`"instruction": "b", "input": "c"`), "", "", "instruction, input"},
		{plain(`"image": "coco/1.jpg", "category": ["x", "y"]`), "", "", "image, category"},
		{plain(`"output_tokens": 0`), "", "", "output_tokens"},
		{`{"conversations": [{"from": "human", "value": "a", "weight": 1, "x": null}]}`, "", "", "a message's weight"},
		{`{"conversation": [{"role": "user", "content": "a", "ip": "b", "name": "c"}]}`, "", "", "a message's ip"},
		{`{"turns": [{"content": "a", "delay": 1}, {"text": "b", "delay": 2}]}`, "", "", "a turn's delay"},
		{`{"prompt": [1, 2], "system": "s"}`, "", "", "system"},
		{`{"input": ["a", "b"], "dimensions": 8}`, "",
			`path=/v1/embeddings body={"dimensions":8,"input":["a","b"]}`, ""},
		{batch(chat, messages+`, "model": "lora-b", "mine": 1`), "", `body={"mine":1} model=lora-b`, ""},
		{batch(chat, messages+`, "model": "m", "n": 2, "stream": false`), `, "model": "arm"`, "", "model, n, stream"},
		{batch("/v1/completions", `"prompt": "a", "echo": true`), "", `body={"echo":true} no_template=true`, ""},
		{batch("https://example.com"+chat, messages), "", "", "url"},
		{batch("/v1/embeddings", `"input": "a", "model": "e"`), "",
			`path=/v1/embeddings body={"input":"a"} model=e`, ""},
		{`{"url": "/v1/rerank", "headers": {"X": "y"}, "body": {"model": "r"}, "at": 1}`, `, "model": "record"`,
			`path=/v1/rerank body={"model":"r"} headers=map[X:y]`, "at"},
	} {
		h := over(t, "d.jsonl", c.record, c.settings)
		Equal(t, c.record+c.settings+" sends", described(h), c.sent)
		Equal(t, c.record+c.settings+" leaves out", leftOut(h), c.leftOut)
	}
}

func TestCellsAreSentAsTheirTypes(t *testing.T) {
	h := over(t, "d.csv", ",prompt,top p,logprobs,stop\n0,a,0.9,TRUE,\"[\"\"x\"\"]\"\n", "")
	Equal(t, "sent", described(h), `body={"logprobs":true,"stop":["x"],"top_p":0.9}`)
	Equal(t, "left out", leftOut(h), "")
	Says(t, fmt.Sprint(over(t, "d.csv", "prompt;top_p\na;0,9\n", "").Problems()), "d.csv:2: top_p", "decimal point")
}

func TestRecordsThatCannotBeReplayedAreSkippedAndCounted(t *testing.T) {
	const good = `{"prompt": "a"}` + "\n"
	for record, why := range map[string]string{
		`{"conversations": []}`:   "no messages",
		`{"turns": []}`:           "no messages",
		`{"turns": ["a", ""]}`:    "an empty turn",
		`{"prompt": " "}`:         "an empty prompt",
		`{"prompt": null}`:        "an empty prompt",
		`{"conversations": null}`: "an empty prompt",
		`{"messages": [{"role": "user", "content": null}]}`:  "an empty prompt",
		`{"messages": [{"role": "ipython"}]}`:                "a tool call in a form that the API does not take",
		`{"prompt": ["a", "b"]}`:                             "several prompts in one request",
		`{"instruction": "", "input": ""}`:                   "an empty prompt",
		`{"conversations": [{"from": "gpt", "value": "a"}]}`: "no message from the user",
		`{"conversations": [{"from": "observation"}]}`:       "a tool call in a form that the API does not take",
		`{"custom_id": "a", "method": "GET", "body": {}}`:    "a method other than POST",

		`{"messages": [{"role": "user", "content": [{"type": "image"}]}]}`: "an image that is not in the record",
	} {
		h := over(t, "d.jsonl", record+"\n"+good+record+"\n"+good, inFileOrder)
		want := "skipped 2 records of the 4 in d.jsonl, which cannot be replayed: " + why + " (2 records from line 1)"
		Equal(t, record, notesOf(h, plugins.NoteSkipped), want)
		Equal(t, record+" cases", h.Shape().Cases, 2)
		drawn := h.Cases(1, 2)
		Equal(t, record+" ids", drawn[0].Id+drawn[1].Id, "24")
		Says(t, fmt.Sprint(over(t, "d.jsonl", record, "").Problems()), "no record of d.jsonl can be replayed: "+why)
	}
	Says(t, notesOf(over(t, "d.csv", "id,prompt\n1,\n2,a\n", ""), plugins.NoteSkipped), "an empty prompt (line 2)")
}

func TestASampleIsFilledFromWhatCanBeReplayed(t *testing.T) {
	content := strings.Repeat(`{"conversations": []}`+"\n"+`{"prompt": "a"}`+"\n", 50)
	Equal(t, "cases", len(over(t, "d.jsonl", content, "").Cases(1, 20)), 20)
}

func TestPublicForms(t *testing.T) {
	const chat = `[{"role": "user", "content": "one"}, {"role": "assistant", "content": "recorded"}]`
	for record, want := range map[string]string{
		`{"turns": ["Add 2 and 3.", "Now double it."]}`:           "Add 2 and 3. | Add 2 and 3. live Now double it.",
		`{"system": "sys", "turns": [{"content": "one"}]}`:        "sys one",
		`{"turns": ` + chat + `}`:                                 "one",
		`{"instruction": "Add.", "input": "2, 3", "output": 5}`:   "Add.\n\n2, 3",
		`{"instruction": "Count.", "input": ""}`:                  "Count.",
		`{"instruction": "When?", "context": "In May."}`:          "When?\n\nIn May.",
		`{"instruction": "two", "history": [["one", "said"]]}`:    "one said two",
		`{"input": "When?", "context": "In May."}`:                "In May.\n\nWhen?",
		`{"system_prompt": "sys", "prompt": "one"}`:               "sys one",
		`{"conversations": [{"from": "user", "content": "one"}]}`: "one",
		`{"conversations": [{"role": "user", "value": "one"}]}`:   "one",
		`{"input": "one"}`:                            "one",
		`{"conversation": ` + chat + `}`:              "one",
		`{"prompt": ` + chat + `}`:                    "one",
		`{"prompt": "one", "messages": ` + chat + `}`: "one",
	} {
		h := over(t, "d.jsonl", record, "")
		Equal(t, record, replayed(h), want)
		Equal(t, record+" leaves out", leftOut(h), "")
	}
	Equal(t, "MT-Bench's id", over(t, "d.jsonl", `{"question_id": 81, "turns": ["a"]}`, "").Cases(1, 1)[0].Id, "81")
}

func TestOtherNamesForTheAnswersLength(t *testing.T) {
	for fields, want := range map[string]uint32{
		`"output_tokens": 7`:                      7,
		`"max_new_tokens": 7, "output_length": 8`: 7,
		`"output_tokens": 7, "max_tokens": 9`:     9,
		`"output_tokens": [7]`:                    256,
	} {
		Equal(t, fields, over(t, "d.jsonl", `{"prompt": "a", `+fields+"}", "").Cases(1, 1)[0].Request.MaxTokens, want)
	}
}

func TestMessagesInACellAreNotSentAsText(t *testing.T) {
	Equal(t, "JSON", replayed(over(t, "d.csv", "prompt\n"+`"[{""role"": ""user"", ""content"": ""a""}]"`, "")), "a")
	Equal(t, "other JSON", replayed(over(t, "d.csv", "prompt\n"+`"[{""b"": 1}]"`, "")), `[{"b": 1}]`)
	Says(t, fmt.Sprint(over(t, "d.csv", "prompt\n[{'role': 'user'}]", "").Problems()), "d.csv:2:", "as Python prints")
}

func TestRenumberingAllowsRepeatedIDs(t *testing.T) {
	content := strings.Repeat(`{"id": "x", "prompt": "a"}`+"\n", 2)
	Says(t, fmt.Sprint(over(t, "d.jsonl", content, "").Problems()), "d.jsonl:2: duplicate id", "renumber: true")
	drawn := over(t, "d.jsonl", content, `, "renumber": true`+inFileOrder).Cases(1, 2)
	Equal(t, "ids", drawn[0].Id+drawn[1].Id, "12")
}

func TestTheLimitOnTurns(t *testing.T) {
	turns := func(n int) string { return `{"turns": ["a"` + strings.Repeat(`, "a"`, n-1) + "]}" }
	Equal(t, "problems at the limit", len(over(t, "d.jsonl", turns(1000), "").Problems()), 0)
	Says(t, fmt.Sprint(over(t, "d.jsonl", turns(1001), "").Problems()), "d.jsonl:1:", "past the limit of 1000 turns")
	Equal(t, "problems in one request", len(over(t, "d.jsonl", turns(1001), `, "turns": "once"`).Problems()), 0)
}

func TestTheShapeSaysWhatALaneMustOffer(t *testing.T) {
	parts := func(list string) string { return `{"messages": [{"role": "user", "content": [` + list + `]}]}` }
	const text = `{"type": "text", "text": "a"}`
	for record, want := range map[string]string{
		parts(text): "false false a",
		parts(text + `, {"type": "image_url", "image_url": {"url": "data:,"}}`): "true false a",
		`{"turns": ["a", "b"]}`: "false true a",
	} {
		h := over(t, "d.jsonl", record, "")
		got := fmt.Sprint(h.Shape().NeedsChat, h.Shape().NeedsAnswers, " ", textOf(h.Cases(1, 1)[0].Request))
		Equal(t, record+": needs chat, needs answers, text", got, want)
	}
}

func TestTurnsUnderAnotherName(t *testing.T) {
	c := over(t, "d.jsonl", `{"prompt": ["one", "two"]}`, `, "columns": {"turns": "prompt"}`).Cases(1, 1)[0]
	Equal(t, "the first turn", c.Request.Messages[0].Content, "one")
	Says(t, string(c.State), "two")
}
