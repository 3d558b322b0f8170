package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	messagesAPI  = pb.Endpoint_ENDPOINT_MESSAGES
	responsesAPI = pb.Endpoint_ENDPOINT_RESPONSES
)

// sentTo returns the path and the body that a server gets.
func sentTo(t *testing.T, lane *pb.Lane, request *plugins.Request) string {
	sent := make(chan string, 1)
	s := speaking(t, "vllm", func(path, body string) string {
		sent <- path + " " + body
		return oneToken
	})
	s.Client.Connect(t.Context()).Send(s.Encode(lane, request, "a b ").Request, &pb.Row{})
	return <-sent
}

func conversation(messages ...*plugins.Message) *plugins.Request {
	return &plugins.Request{Messages: messages}
}

func withFields(fields string) *plugins.Request {
	return &plugins.Request{Prompt: "Hi", BodyJson: fields}
}

func TestWholeTranslatedRequests(t *testing.T) {
	request := &plugins.Request{Prompt: "Hi", MaxTokens: 7, IgnoreEos: true}
	Equal(t, "messages", sentTo(t, &pb.Lane{Endpoint: messagesAPI}, request),
		`/v1/messages {"cache_salt":"ab","ignore_eos":true,"max_tokens":7,`+
			`"messages":[{"content":"a b Hi","role":"user"}],"min_tokens":7,"model":"vllm","stream":true}`)
	Equal(t, "responses", sentTo(t, &pb.Lane{Endpoint: responsesAPI}, request),
		`/v1/responses {"cache_salt":"ab","ignore_eos":true,"input":[{"content":"a b Hi","role":"user",`+
			`"type":"message"}],"max_output_tokens":7,"model":"vllm","store":false,"stream":true}`)
}

type translation struct {
	request             *plugins.Request
	messages, responses string
}

func checkTranslations(t *testing.T, translations []translation) {
	t.Helper()
	for _, c := range translations {
		for endpoint, want := range map[pb.Endpoint]string{messagesAPI: c.messages, responsesAPI: c.responses} {
			sent := sentTo(t, &pb.Lane{Endpoint: endpoint}, c.request)
			Says(t, sent, want)
			Omits(t, sent, `"function":`, "response_format", "reasoning_effort", "max_completion_tokens", `"n":`)
		}
	}
}

func TestMessagesAreTranslated(t *testing.T) {
	system := &plugins.Message{Role: "system", Content: "S"}
	user := plugins.User("U")
	calls := &plugins.Message{Role: "assistant", ExtraJson: `{"reasoning_content":"R"}`, ToolCalls: []*plugins.ToolCall{
		{Id: "c", Name: "f", Arguments: `{"z":1,"a":2}`}, {Id: "d", Name: "g", Arguments: `{"cut`},
	}}
	result := func(id string) *plugins.Message { return &plugins.Message{Role: "tool", ToolCallId: id, Content: "T"} }
	pictures := &plugins.Message{Role: "user", ExtraJson: `{"content":[` +
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}},{"type":"image_url","image_url":"u"}]}`}
	checkTranslations(t, []translation{
		{conversation(system, user), `"messages":[{"content":"U","role":"user"}],"model":"vllm","stream":true,` +
			`"system":"a b S"`, `"input":[{"content":"a b S","role":"system","type":"message"},{"content":"U",`},
		{conversation(system, system, user), `"system":[{"text":"a b S","type":"text"},{"text":"S","type":"text"}]`,
			`{"content":"S","role":"system","type":"message"}`},
		{conversation(user, system), `"role":"user"},{"content":"S","role":"system"}]`, `"role":"system"`},
		{withFields(`{"system":"S","instructions":"S"}`), `"system":"a b S"`, `"instructions":"a b S"`},
		{conversation(user, calls, result("c"), result("d")),
			`{"content":[{"signature":"","thinking":"R","type":"thinking"},` +
				`{"id":"c","input":{"z":1,"a":2},"name":"f","type":"tool_use"},` +
				`{"id":"d","input":{"arguments":"{\"cut"},"name":"g","type":"tool_use"}],"role":"assistant"},` +
				`{"content":[{"content":"T","tool_use_id":"c","type":"tool_result"},` +
				`{"content":"T","tool_use_id":"d","type":"tool_result"}],"role":"user"}]`,
			`{"content":[{"text":"R","type":"reasoning_text"}],"id":"rs_1","summary":[],"type":"reasoning"},` +
				`{"arguments":"{\"z\":1,\"a\":2}","call_id":"c","name":"f","type":"function_call"},` +
				`{"arguments":"{\"cut","call_id":"d","name":"g","type":"function_call"},` +
				`{"call_id":"c","output":"T","type":"function_call_output"},`},
		{conversation(pictures),
			`[{"text":"a b ","type":"text"},` +
				`{"source":{"data":"AA==","media_type":"image/png","type":"base64"},"type":"image"},` +
				`{"source":{"type":"url","url":"u"},"type":"image"}]`,
			`[{"text":"a b ","type":"input_text"},` +
				`{"detail":"auto","image_url":"data:image/png;base64,AA==","type":"input_image"},` +
				`{"detail":"auto","image_url":"u","type":"input_image"}]`},
		{conversation(user, &plugins.Message{Role: "assistant", ExtraJson: `{"content":[{"type":"text","text":"A"}]}`}),
			`[{"text":"A","type":"text"}]`, `[{"annotations":[],"text":"A","type":"output_text"}],"id":"msg_1"`},
		{conversation(&plugins.Message{Role: "user", ExtraJson: `{"content":[null]}`}), `,null]`, `,null]`},
	})
}

func TestFieldsAreTranslated(t *testing.T) {
	const tools = `"tools":[{"type":"function","function":{"name":"f","parameters":{"z":1,"a":2}}},{"name":"own"}]`
	checkTranslations(t, []translation{
		{withFields(`{` + tools + `}`), `[{"input_schema":{"z":1,"a":2},"name":"f"},{"name":"own"}]`,
			`[{"name":"f","parameters":{"z":1,"a":2},"type":"function"},{"name":"own"}]`},
		{withFields(`{"tool_choice":{"type":"function","function":{"name":"f"}}}`),
			`"tool_choice":{"name":"f","type":"tool"}`, `"tool_choice":{"name":"f","type":"function"}`},
		{withFields(`{` + tools + `,"tool_choice":"required","parallel_tool_calls":false}`),
			`"tool_choice":{"disable_parallel_tool_use":true,"type":"any"}`, `"parallel_tool_calls":false`},
		{withFields(`{"reasoning_effort":"low","response_format":` +
			`{"type":"json_schema","json_schema":{"name":"o","schema":{"z":1,"a":2}}}}`),
			`"output_config":{"effort":"low","format":{"schema":{"z":1,"a":2},"type":"json_schema"}}`,
			`"reasoning":{"effort":"low"},"store":false,"stream":true,` +
				`"text":{"format":{"name":"o","schema":{"z":1,"a":2},"type":"json_schema"}}`},
		{withFields(`{"stop":"x","n":2}`), `"stop_sequences":["x"]`, `"stop":"x"`},
		{withFields(`{"max_tokens":1,"max_completion_tokens":2}`), `"max_tokens":2`, `"max_output_tokens":2,"model"`},
	})
}

func TestWhatAnAPICannotCarryIsRefusedOrNamed(t *testing.T) {
	s := speaking(t, "vllm", pages{}.answer)
	messages := &pb.Lane{Endpoint: messagesAPI, RequestJson: `{"seed":1}`}
	responses := &pb.Lane{Endpoint: responsesAPI, RequestJson: `{"seed":1}`}
	named := conversation(&plugins.Message{Role: "user", ExtraJson: `{"name":"Ann","content":"Hi"}`})
	const cause = " (the endpoint has no such field)"
	Equal(t, "left out of messages", strings.Join(s.LeftOut(messages, named), ", "),
		"seed"+cause+", name of a message"+cause)
	Equal(t, "left out of responses", strings.Join(s.LeftOut(responses, named), ", "), "name of a message"+cause)

	Says(t, fmt.Sprint(s.CheckSendable(messages, named)), "no max_tokens")
	Must(t, s.CheckSendable(responses, named))
	Must(t, s.CheckSendable(&pb.Lane{Endpoint: messagesAPI, RequestJson: `{"max_tokens":1}`}, named))
	Says(t, fmt.Sprint(s.CheckSendable(responses, &plugins.Request{TokenIds: []int32{7}})), "token ids")
	sound := conversation(&plugins.Message{Role: "user", ExtraJson: `{"content":[{"type":"input_audio"}]}`})
	Says(t, fmt.Sprint(s.CheckSendable(responses, sound)), "input_audio", "endpoint: responses")
}

func TestTheLimitOfAProbeHoldsWhateverItsName(t *testing.T) {
	s := speaking(t, "vllm", pages{}.answer)
	lane := &pb.Lane{Endpoint: responsesAPI, RequestJson: `{"max_output_tokens":500}`}
	request := &plugins.Request{Prompt: "Hi", MaxTokens: 9, IgnoreEos: true}
	Equal(t, "the lane's", s.Encode(lane, request, "").FixedOutput, 500)
	Equal(t, "the probe's", s.Encode(s.LimitedTo(1, lane), request, "").MaxTokens, 1)
}

func TestMessagesCarryTheirVersionAndKey(t *testing.T) {
	s := serve(t, &pb.Arm{ApiKey: "k"}, pages{}.answer)
	Equal(t, "on messages", fmt.Sprint(s.headersFor(messagesAPI, &plugins.Request{})),
		"map[Anthropic-Version:2023-06-01 X-Api-Key:k]")
	Equal(t, "on responses", len(s.headersFor(responsesAPI, &plugins.Request{})), 0)
}

func TestIgnoreEOSIsProbedByItsEffect(t *testing.T) {
	const end = `data: {"type": "message_delta", "delta": {"stop_reason": %q}, "usage": {"output_tokens": 1}}`
	for reason, dropped := range map[string]bool{"max_tokens": false, "end_turn": true} {
		s := speaking(t, "vllm", pages{"/v1/messages": fmt.Sprintf(end, reason)}.answer)
		_, rejected, err := s.Probe(t.Context(), Needs{messagesAPI: {featureIgnoreEOS: true}})
		Must(t, err)
		Equal(t, "it is dropped after "+reason, slices.Contains(rejected, "ignore_eos (messages)"), dropped)
	}
}

func TestAServerThatIgnoresASchemaIsRefused(t *testing.T) {
	const answer = `data: {"type": "response.output_text.delta", "delta": %q}` + "\n\n" +
		`data: {"type": "response.completed"}`
	for _, c := range []struct{ format, text, says string }{
		{"json_object", " {", "<nil>"}, {"json_object", "2", "ignores the schema"}, {"text", "2", "<nil>"},
	} {
		s := speaking(t, "llamacpp", pages{"/v1/responses": fmt.Sprintf(answer, c.text)}.answer)
		needs := Needs{}
		s.Need(needs, &pb.Lane{Endpoint: responsesAPI}, withFields(`{"response_format":{"type":"`+c.format+`"}}`))
		_, _, err := s.Probe(t.Context(), needs)
		Says(t, fmt.Sprint(err), c.says)
	}
}

func BenchmarkALongPromptOnEachAPI(b *testing.B) {
	s, err := New(&pb.Arm{Url: "http://127.0.0.1", Model: "m"}, nil, nil)
	Must(b, err)
	paragraph := strings.Repeat("some more words ", 333) + "\n"
	session := conversation()
	for range 50 {
		session.Messages = append(session.Messages, plugins.User(paragraph),
			&plugins.Message{Role: "assistant", Content: paragraph})
	}
	requests := map[string]*plugins.Request{"prompt": {Prompt: strings.Repeat(paragraph, 100)}, "session": session}
	for name, request := range requests {
		for _, endpoint := range []pb.Endpoint{chat, messagesAPI, responsesAPI} {
			b.Run(name+"/"+endpointName(endpoint), func(b *testing.B) {
				for b.Loop() {
					s.Encode(&pb.Lane{Endpoint: endpoint}, request, "a b ")
				}
			})
		}
	}
}
