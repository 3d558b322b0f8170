package stream

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// arrival is bytes that come some milliseconds after the send.
type arrival struct {
	ms   int64
	data string
}

// script is a response body with a clock that shows when its latest bytes came.
type script struct {
	arrivals []arrival
	now      int64
}

func (s *script) Read(buffer []byte) (int, error) {
	if len(s.arrivals) == 0 {
		return 0, io.EOF
	}
	next := &s.arrivals[0]
	n := copy(buffer, next.data)
	if s.now, next.data = 1000*next.ms, next.data[n:]; next.data == "" {
		s.arrivals = s.arrivals[1:]
	}
	return n, nil
}

func play(arrivals ...arrival) (*pb.Row, *plugins.Answer) {
	s := &script{arrivals: append([]arrival{}, arrivals...)}
	response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(s)}
	row := &pb.Row{}
	reply := Read(response, row, Options{Clock: func() int64 { return s.now }})
	Summarize(row, reply.Answer)
	return row, reply.Answer
}

func delta(ms int64, fields string) arrival {
	return arrival{ms, `data: {"choices": [{"delta": {` + fields + "}}]}\n\n"}
}

func token(ms int64) arrival { return delta(ms, `"content": "x"`) }

func finish(ms int64, reason string, tokens int) arrival {
	return arrival{ms, fmt.Sprintf("data: {\"choices\": [{\"delta\": {}, \"finish_reason\": %q}]}\n\n"+
		"data: {\"choices\": [], \"usage\": {\"prompt_tokens\": 112, \"completion_tokens\": %d}}\n\n"+
		"data: [DONE]\n\n", reason, tokens)}
}

var null = math.NaN()

func TestFigures(t *testing.T) {
	singly := []arrival{delta(100, `"content": "ten tokens"`)}
	for i := range int64(10) {
		singly = append(singly, token(110+10*i))
	}
	for name, c := range map[string]struct {
		arrivals []arrival
		figures  map[string]float64
		gaps     string
	}{
		"a role-only chunk is no output": {
			[]arrival{
				delta(5, `"role": "assistant", "content": null`), delta(6, `"content": ""`),
				token(200), token(220), token(240), finish(250, "stop", 3),
			},
			map[string]float64{"ttft": 0.2, "tpot": 0.025, "e2e": 0.25}, "[20000 20000]",
		},
		"reasoning under either key": {
			[]arrival{
				delta(100, `"reasoning": "a"`), delta(120, `"reasoning_content": "b"`), delta(140, `"reasoning": "c"`),
				token(160), finish(160, "stop", 4),
			},
			map[string]float64{"ttft": 0.1, "reasoning_ttft": 0.1, "visible_ttft": 0.16}, "[20000 20000 20000]",
		},
		"only reasoning": {
			[]arrival{delta(100, `"reasoning_content": "a"`), finish(100, "length", 1)},
			map[string]float64{"ttft": 0.1, "visible_ttft": null}, "[]",
		},
		"chunks of four tokens": {
			[]arrival{token(100), token(119), token(138), token(157), token(176), finish(176, "stop", 20)},
			map[string]float64{"completion_tokens": 20, "tpot": 0.004}, "[19000 19000 19000 19000]",
		},
		"ten tokens in the first chunk": {
			append(singly, finish(200, "stop", 20)),
			map[string]float64{"tpot": 0.1 / 19}, "[" + strings.TrimSpace(strings.Repeat("10000 ", 10)) + "]",
		},
		"one chunk": {
			[]arrival{token(100), finish(100, "stop", 20)}, map[string]float64{"tpot": null, "decode_tps": null}, "[]",
		},
		"comments": {
			[]arrival{{10, ": ping\n\n"}, {20, ":\r\n\r\n"}, token(300), finish(300, "stop", 1)},
			map[string]float64{"ttft": 0.3}, "[]",
		},
		"null tool calls, and an empty delta": {
			[]arrival{delta(100, `"content": "x", "tool_calls": null`), delta(150, ""), finish(150, "stop", 1)},
			map[string]float64{"ttft": 0.1}, "[]",
		},
		"a tool call is output": {
			[]arrival{
				delta(80, `"tool_calls": [{"index": 0, "function": {"name": "f"}}]`), finish(90, "tool_calls", 1),
			},
			map[string]float64{"ttft": 0.08, "visible_ttft": null}, "[]",
		},
		"no usage": {
			[]arrival{token(10), {20, `data: {"choices": [{"text": "y", "finish_reason": "length"}]}`}},
			map[string]float64{"completion_tokens": null, "prompt_tokens": null, "tpot": null, "prefill_tps": null},
			"[10000]",
		},
		"the server's count of the prompt": {
			[]arrival{token(1), finish(1, "stop", 1)},
			map[string]float64{"prompt_tokens": 112, "cached_tokens": null}, "[]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			row, _ := play(c.arrivals...)
			Equal(t, "error", row.Error, "")
			Equal(t, "gaps", fmt.Sprint(row.GapsUs), c.gaps)
			for name, want := range c.figures {
				got := metric.Find(name).Of(metric.Request{Row: row})
				Equal(t, name, fmt.Sprintf("%.9f", got), fmt.Sprintf("%.9f", want))
			}
		})
	}
}

func TestOnlyReasoningFailsACompletionCheck(t *testing.T) {
	_, answer := play(delta(100, `"reasoning": "a"`), finish(100, "length", 1))
	complete, err := check.Compile(&plugins.Expect{Complete: true})
	Must(t, err)
	Equal(t, "the check passes", complete.Judge(answer) == nil, false)
}

func TestFailures(t *testing.T) {
	outOfMemory := arrival{2, `data: {"error": {"message": "out of memory"}}` + "\n\n"}
	done := arrival{9, "data: [DONE]\n\n"}
	for cause, arrivals := range map[string][]arrival{
		"ended with no output":               {done},
		"error in the stream: out of memory": {token(1), outOfMemory, done},
		"error in the stream: overloaded":    {{2, "event: error\ndata: overloaded\n\n"}},
		"ended early":                        {token(1), done},
		"not a JSON object":                  {{1, "data: {\"choices\": [\n\n"}},
		"not an event stream: <html>":        {{1, "<html>\n"}},
		"the finish reason is abort":         {token(1), finish(2, "abort", 1)},
	} {
		row, _ := play(arrivals...)
		Says(t, row.Error, cause)
		Equal(t, cause+" has a latency", row.Ok || !math.IsNaN(metric.E2E.Of(metric.Request{Row: row})), false)
	}
}

type endless string

func (e endless) Read(buffer []byte) (int, error) { return copy(buffer, e), nil }

func TestAnEndlessResponseIsCutOff(t *testing.T) {
	for cause, piece := range map[string]string{
		"an event is past the limit":   strings.Repeat("x", 1000),
		"limit of 8 MiB":               "data: " + strings.Repeat("x", 1000) + "\n",
		"the output is past the limit": delta(0, `"content": "`+strings.Repeat("x", 1000)+`"`).data,
		"500000 chunks or token ids":   `data: {"choices": [{"token_ids": [` + strings.Repeat("1,", 500) + "1]}]}\n\n",
		"HTTP 503: busy busy":          "busy ",
	} {
		response, row := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(endless(piece))}, &pb.Row{}
		if piece == "busy " {
			response.StatusCode = http.StatusServiceUnavailable
		}
		Read(response, row, Options{Clock: func() int64 { return 0 }})
		Says(t, row.Error, cause)
	}
}

var sample = delta(0, `"reasoning": "é\u00e9\ud83d\ude00"`).data + ": ping\r\n\r\n" +
	strings.ReplaceAll(delta(0, `"content": "日本\n"`).data, "\n\n", "\r\n\r\n") +
	delta(0, `"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}]`).data +
	finish(0, "stop", 4).data

func TestAStreamMaySplitAtAnyByte(t *testing.T) {
	whole, answer := play(arrival{0, sample})
	Equal(t, "text", string(answer.Reasoning)+string(answer.Text)+answer.ToolCalls[0].Name, "éé😀日本\nf")
	for at := 1; at < len(sample); at++ {
		if split, _ := play(arrival{0, sample[:at]}, arrival{0, sample[at:]}); !proto.Equal(split, whole) {
			t.Fatalf("split at %d: %v", at, split)
		}
	}
}
