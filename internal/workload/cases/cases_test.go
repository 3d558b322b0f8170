package cases

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func TestCheck(t *testing.T) {
	plain := &plugins.Request{Prompt: "Why?"}
	Must(t, Check(&plugins.Case{Id: "1", Request: plain}))
	for cause, c := range map[string]*plugins.Case{
		"needs an id":       {Request: plain},
		"at most 200 bytes": {Id: "1", Category: strings.Repeat("c", 201), Request: plain},
		"before the phase":  {Id: "1", ArrivalUs: -1, Request: plain},
		"expect regex":      {Id: "1", Expect: &plugins.Expect{Regex: "("}, Request: plain},
		"exactly one of":    {Id: "1"},
	} {
		Says(t, fmt.Sprint(Check(c)), cause)
	}
}

func TestCheckRequest(t *testing.T) {
	for cause, request := range map[string]*plugins.Request{
		"exactly one of":    {Prompt: "Why?", TokenIds: []int32{1}},
		"must start with /": {Path: "v1/rerank"},
		"hold no space":     {Path: "/v1\r\nHost: other"},
		"name of a header":  {Prompt: "Why?", Headers: map[string]string{"X Y": "1"}},
		"a line break":      {Prompt: "Why?", Headers: map[string]string{"X": "1\r\nHost: other"}},
		"the agent sets":    {Prompt: "Why?", Headers: map[string]string{"content-LENGTH": "1"}},
		"body_json":         {Prompt: "Why?", BodyJson: "[]"},
		"extra_json":        {Messages: []*plugins.Message{{ExtraJson: "{"}}},
	} {
		Says(t, fmt.Sprint(CheckRequest(request)), cause)
	}
}

func TestOutputShape(t *testing.T) {
	Equal(t, "a natural length is fixed", OutputShape(8, false).FixedOutput, false)
	Equal(t, "ignore_eos is fixed", OutputShape(8, true).FixedOutput, true)
	Equal(t, "one token is fixed", OutputShape(1, false).FixedOutput, true)
	Equal(t, "problems with no tokens", len(OutputShape(0, false).Problems), 1)
}

func TestDescribe(t *testing.T) {
	const parts = `{"content": [{"type": "text", "text": "What?"}, {"type": "input_audio"},
		{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
		{"type": "image_url", "image_url": "https://example.com/a.png"}]}`
	const inParts = "user: What? [input_audio] [image_url: image/png;base64, 4 bytes] " +
		"[image_url: https://example.com/a.png]"
	for want, request := range map[string]*plugins.Request{
		inParts:              {Messages: []*plugins.Message{{Role: "user", ExtraJson: parts}}},
		"[1 2]":              {TokenIds: []int32{1, 2}},
		"POST /v1/rerank {}": {Path: "/v1/rerank", BodyJson: "{}"},
		"Hi [model m] [headers Key] {}": {
			Prompt: "Hi", PreferredModel: "m", Headers: map[string]string{"Key": "secret"}, BodyJson: "{}",
		},
	} {
		Equal(t, "described", Describe(request), want)
	}
}
