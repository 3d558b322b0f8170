package stream

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	messagesAPI  = pb.Endpoint_ENDPOINT_MESSAGES
	responsesAPI = pb.Endpoint_ENDPOINT_RESPONSES
)

// playOn is play for a request to an endpoint, for at most three tokens of the model m.
func playOn(endpoint pb.Endpoint, arrivals ...arrival) (*pb.Row, *plugins.Answer) {
	s := &script{arrivals: slices.Clone(arrivals)}
	row := &pb.Row{}
	options := Options{Clock: func() int64 { return s.now }, Endpoint: endpoint, MaxTokens: 3, Model: "m"}
	reply := Read(&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(s)}, row, options)
	Summarize(row, reply.Answer)
	return row, reply.Answer
}

func typed(ms int64, kind, fields string) arrival {
	return arrival{ms, fmt.Sprintf("event: %s\ndata: {%s \"type\": %[1]q}\n\n", kind, fields)}
}

func blockDelta(ms int64, index int, kind, field, piece string) arrival {
	const fields = `"index": %d, "delta": {"type": %q, %q: %q},`
	return typed(ms, "content_block_delta", fmt.Sprintf(fields, index, kind, field, piece))
}

func messageEnd(ms int64, reason, usage string) arrival {
	return typed(ms, "message_delta", fmt.Sprintf(`"delta": {"stop_reason": %q}, "usage": {%s},`, reason, usage))
}

func responseEnd(ms int64, status, fields string) arrival {
	return typed(ms, "response."+status, `"response": {`+fields+`},`)
}

func finishedItem(ms int64, item string) arrival {
	return typed(ms, "response.output_item.done", `"output_index": 2, "item": `+item+",")
}

const (
	messageItem   = `{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}`
	reasoningItem = `{"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm"}]}`
	callItem      = `{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}`
)

// One answer in each API: reasoning at 20 ms, text at 30, a tool's name at 40 and its arguments at 50.
var sameAnswer = map[pb.Endpoint][]arrival{
	pb.Endpoint_ENDPOINT_CHAT: {
		{1, `data: {"id": "r", "model": "other", "choices": []}` + "\n\n"},
		delta(20, `"reasoning": "Hm"`), delta(30, `"content": "Hi"`),
		delta(40, `"tool_calls": [{"id": "c", "function": {"name": "f"}}]`),
		delta(50, `"tool_calls": [{"function": {"arguments": "{}"}}]`),
		{60, `data: {"choices": [{"finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 100, ` +
			`"completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 64}}}` + "\n\ndata: [DONE]\n\n"},
	},
	messagesAPI: {
		typed(1, "message_start", `"message": {"id": "r", "model": "other", "usage": {"input_tokens": 6, `+
			`"cache_read_input_tokens": 64, "cache_creation_input_tokens": 30, "output_tokens": 1}},`),
		typed(2, "ping", ""),
		typed(3, "content_block_start", `"index": 0, "content_block": {"type": "thinking", "thinking": ""},`),
		blockDelta(20, 0, "thinking_delta", "thinking", "Hm"), blockDelta(21, 0, "signature_delta", "signature", "s"),
		typed(22, "content_block_start", `"index": 1, "content_block": {"type": "text", "text": ""},`),
		blockDelta(30, 1, "text_delta", "text", "Hi"), typed(31, "content_block_stop", `"index": 1,`),
		typed(40, "content_block_start",
			`"index": 2, "content_block": {"type": "tool_use", "id": "c", "name": "f", "input": {}},`),
		blockDelta(41, 2, "input_json_delta", "partial_json", ""),
		blockDelta(50, 2, "input_json_delta", "partial_json", "{}"),
		messageEnd(60, "tool_use", `"output_tokens": 2`), typed(60, "message_stop", ""),
	},
	responsesAPI: {
		typed(1, "response.created", `"response": {"id": "r", "model": "other", "usage": null, "error": null},`),
		typed(2, "response.output_item.added", `"item": {"type": "reasoning", "summary": []},`),
		typed(20, "response.reasoning_text.delta", `"delta": "Hm",`), finishedItem(21, reasoningItem),
		typed(30, "response.output_text.delta", `"delta": "Hi",`),
		typed(31, "response.output_text.done", `"text": "Hi",`), finishedItem(32, messageItem),
		typed(40, "response.output_item.added",
			`"output_index": 2, "item": {"type": "function_call", "call_id": "c", "name": "f", "arguments": ""},`),
		typed(50, "response.function_call_arguments.delta", `"output_index": 2, "delta": "{}",`),
		typed(51, "response.function_call_arguments.done", `"arguments": "{}",`), finishedItem(52, callItem),
		responseEnd(60, "completed", `"output": [`+messageItem+`], "usage": {"input_tokens": 100, `+
			`"output_tokens": 2, "input_tokens_details": {"cached_tokens": 64}}`),
	},
}

func TestAnAnswerGivesTheSameRowInEveryAPI(t *testing.T) {
	chatRow, chatAnswer := playOn(pb.Endpoint_ENDPOINT_CHAT, sameAnswer[pb.Endpoint_ENDPOINT_CHAT]...)
	Equal(t, "chat's first output and gaps", fmt.Sprint(chatRow.GetFirstOutputUs(), chatRow.GapsUs),
		"20000 [10000 10000 10000]")
	for _, endpoint := range []pb.Endpoint{messagesAPI, responsesAPI} {
		row, answer := playOn(endpoint, sameAnswer[endpoint]...)
		if !proto.Equal(row, chatRow) || !proto.Equal(answer, chatAnswer) {
			t.Errorf("%v gives\n%v\n%v\nand chat\n%v\n%v", endpoint, row, answer, chatRow, chatAnswer)
		}
	}
}

func TestAStreamThatIsCutAnywhereBeforeItsEndFails(t *testing.T) {
	for _, endpoint := range []pb.Endpoint{messagesAPI, responsesAPI} {
		for count, next := range sameAnswer[endpoint] {
			row, _ := playOn(endpoint, sameAnswer[endpoint][:count]...)
			Equal(t, "it is complete before "+next.data, row.Ok, strings.Contains(next.data, "message_stop"))
		}
	}
}

func outcomeOf(row *pb.Row, answer *plugins.Answer) string {
	if !row.Ok {
		return fmt.Sprint(row.Cause, " ", row.Error)
	}
	var counts []string
	for _, count := range []*uint32{row.PromptTokens, row.CachedTokens, row.CompletionTokens} {
		if count == nil {
			counts = append(counts, "null")
		} else {
			counts = append(counts, fmt.Sprint(*count))
		}
	}
	outcome := fmt.Sprintf("%s %v %q", row.FinishReason, counts, answer.Text)
	for _, call := range answer.ToolCalls {
		outcome += " " + call.Name + call.Arguments
	}
	if unread := row.UnreadField; unread != nil {
		outcome += fmt.Sprint(" unread ", unread.Path, " ", unread.Untimed)
	}
	return outcome
}

func TestHowMessagesEnd(t *testing.T) {
	hi := blockDelta(1, 0, "text_delta", "text", "Hi")
	start := typed(0, "message_start", `"message": {"usage": {"input_tokens": 9, "output_tokens": 1}},`)
	novel := blockDelta(1, 0, "voice_delta", "words", "Hi")
	for want, arrivals := range map[string][]arrival{
		`stop [9 null 2] "Hi"`: {start, hi, messageEnd(2, "stop_sequence", `"input_tokens": 0, "output_tokens": 2`)},
		`length [9 9 3] "Hi"`: {
			start, hi,
			messageEnd(2, "max_tokens", `"input_tokens": 0, "cache_read_input_tokens": 9, "output_tokens": 3`),
		},
		`stop [null null null] "Hi"`: {
			typed(1, "content_block_start", `"content_block": {"type": "text", "text": "Hi"},`),
			messageEnd(2, "end_turn", `"output_tokens": 0`),
		},
		`"" f{} g{"a":1}`: {
			typed(1, "content_block_start", `"content_block": {"type": "tool_use", "id": "c", "name": "f"},`),
			typed(1, "content_block_start",
				`"index": 1, "content_block": {"type": "tool_use", "id": "d", "name": "g", "input": {"a": 1}},`),
			messageEnd(2, "tool_use", ""),
		},
		"unread voice_delta.words true": {novel, novel, hi, messageEnd(2, "end_turn", "")},
		"the finish reason is refusal":  {hi, messageEnd(2, "refusal", ""), messageEnd(3, "end_turn", "")},
		"no finish reason":              {hi, typed(2, "message_stop", "")},
		"CAUSE_REJECTED error in the stream: Busy": {
			hi, typed(2, "error", `"error": {"type": "overloaded_error", "message": "Busy"},`),
		},
		"CAUSE_SERVER_ERROR error in the stream: Died": {hi, {2, `data: {"error": {"message": "Died"}}`}},
	} {
		Says(t, outcomeOf(playOn(messagesAPI, arrivals...)), want)
	}
}

func TestHowResponsesEnd(t *testing.T) {
	hi := typed(1, "response.output_text.delta", `"delta": "Hi",`)
	novel := typed(1, "response.audio.delta", `"delta": "AAAA",`)
	const usage = `"usage": {"input_tokens": 9, "output_tokens": %d, "input_tokens_details": {"cached_tokens": 0}}`
	const cutOff = `"status": "incomplete", "incomplete_details": {"reason": %q}`
	for want, arrivals := range map[string][]arrival{
		`stop [9 null 2] "Hi"`:         {hi, responseEnd(2, "completed", fmt.Sprintf(usage, 2))},
		`length [9 null 3] "Hi"`:       {hi, responseEnd(2, "completed", fmt.Sprintf(usage, 3))},
		`length [null null null] "Hi"`: {hi, responseEnd(2, "completed", fmt.Sprintf(cutOff, "max_output_tokens"))},
		`"Hi" f{}`: {
			finishedItem(1, messageItem), finishedItem(1, callItem), responseEnd(2, "completed", ""),
		},
		`stop [null null null] "Hi"`: {responseEnd(2, "completed", `"output": [`+reasoningItem+","+messageItem+"]")},

		"unread response.audio.delta true": {novel, novel, hi, responseEnd(2, "completed", "")},
		"reason is content_filter":         {hi, responseEnd(2, "incomplete", fmt.Sprintf(cutOff, "content_filter"))},
		"reason is cancelled":              {hi, responseEnd(2, "completed", `"status": "cancelled"`)},
		"reason is error":                  {hi, responseEnd(2, "failed", "")},

		"CAUSE_SERVER_ERROR error in the stream: Died": {hi, responseEnd(2, "failed", `"error": {"message": "Died"}`)},
		"CAUSE_REJECTED error in the stream: Slow down": {
			typed(1, "error", `"code": "rate_limit_exceeded", "message": "Slow down",`),
		},
	} {
		Says(t, outcomeOf(playOn(responsesAPI, arrivals...)), want)
	}
}

// Each engine answers a prompt that it has seen before. The counts are those that it gave on chat, where Ollama has
// another template and counts no cached tokens.
func TestStreamsOfRealEngines(t *testing.T) {
	for engine, counts := range map[string]string{
		"llama": "[37 36 3]", "vllm": "[37 32 3]", "sglang": "[37 36 3]", "ollama": "[16 null 3]",
	} {
		for name, endpoint := range map[string]pb.Endpoint{"messages": messagesAPI, "responses": responsesAPI} {
			capture, err := os.ReadFile("testdata/" + engine + "-" + name + ".sse")
			Must(t, err)
			row, answer := playOn(endpoint, arrival{1, string(capture)})
			Equal(t, engine+" on "+name, outcomeOf(row, answer), "length "+counts+` "The capital of"`)
			Equal(t, "its gaps", len(row.GapsUs), 2)
			Equal(t, "it names its model", row.OtherModel.GetAnswered() != "", true)
		}
	}
}

func FuzzTypedEventsGiveARowThatCanBeStored(f *testing.F) {
	for _, endpoint := range []pb.Endpoint{messagesAPI, responsesAPI} {
		var body strings.Builder
		for _, event := range sameAnswer[endpoint] {
			body.WriteString(event.data)
			kind, _, _ := strings.Cut(strings.TrimPrefix(event.data, "event: "), "\n")
			f.Add(typed(0, kind, "").data, uint16(0))
			f.Add(strings.ReplaceAll(event.data, `": "`, "\": \"\xff"), uint16(9))
		}
		f.Add(body.String(), uint16(300))
	}
	f.Fuzz(func(t *testing.T, body string, split uint16) {
		at := min(int(split), len(body))
		for _, endpoint := range []pb.Endpoint{messagesAPI, responsesAPI} {
			whole, answer := playOn(endpoint, arrival{0, body + "\n"})
			parts, _ := playOn(endpoint, arrival{0, body[:at]}, arrival{0, body[at:] + "\n"})
			for _, stored := range []proto.Message{whole, answer} {
				_, err := proto.Marshal(stored)
				Must(t, err)
			}
			Equal(t, "a split gives the same row", proto.Equal(whole, parts), true)
			Equal(t, "a row has a cause exactly when it failed", whole.Error == "", whole.Ok)
		}
	})
}

// BenchmarkAnEventOfEachAPI reads answers of a thousand tokens, in the events that vLLM sends.
func BenchmarkAnEventOfEachAPI(b *testing.B) {
	const tokens = 1000
	for endpoint, event := range map[pb.Endpoint]string{
		pb.Endpoint_ENDPOINT_CHAT: `data: {"id":"chatcmpl-afabf010a3ab75d7","object":"chat.completion.chunk",` +
			`"created":1798900232,"model":"m","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,` +
			`"finish_reason":null,"token_ids":null}]}`,
		messagesAPI: "event: content_block_delta\n" +
			`data: {"type":"content_block_delta","delta":{"type":"text_delta","text":" word"},"index":0}`,
		responsesAPI: "event: response.output_text.delta\n" +
			`data: {"content_index":0,"delta":" word","item_id":"msg_8254451e6cda4b5d","logprobs":[],` +
			`"output_index":0,"sequence_number":5,"type":"response.output_text.delta"}`,
	} {
		body := arrival{1, strings.Repeat(event+"\n\n", tokens)}
		b.Run(endpoint.String(), func(b *testing.B) {
			for b.Loop() {
				playOn(endpoint, body)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*tokens), "ns/event")
		})
	}
}
