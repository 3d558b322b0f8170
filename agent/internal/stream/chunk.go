package stream

import (
	"math"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func present(value *fastjson.Value) bool { return value != nil && value.Type() != fastjson.TypeNull }

func (r *reader) readChunk(chunk *fastjson.Value) error {
	if present(chunk.Get("error")) || string(chunk.GetStringBytes("object")) == "error" {
		return serverError(chunk)
	}
	if r.events == 1 {
		r.row.RequestId = text.Clip(string(chunk.GetStringBytes("id")), 200)
		r.reply.Fingerprint = text.Clip(string(chunk.GetStringBytes("system_fingerprint")), 200)
	}
	if choices := chunk.GetArray("choices"); len(choices) > 0 {
		r.readChoice(choices[0])
	}
	r.readUsage(chunk.Get("usage"))
	if timings := chunk.Get("timings"); timings != nil {
		setCount(&r.row.CachedTokens, timings.Get("cache_n"))
		setCount(&r.row.DraftTokens, timings.Get("draft_n"))
		setCount(&r.row.AcceptedTokens, timings.Get("draft_n_accepted"))
	}
	r.serverTime.observe(chunk)
	switch answer := r.reply.Answer; {
	case len(answer.Text)+len(answer.Reasoning)+r.toolBytes > maxOutputBytes:
		return badStream("the output is past the limit of %d MiB", maxOutputBytes>>20)
	case max(len(r.row.GapsUs), len(r.row.TokenIds)) > maxChunks:
		r.row.TokenIds = nil
		return badStream("the output is past the limit of %d chunks or token ids", maxChunks)
	case len(r.toolCalls) > maxToolCalls:
		return badStream("the output is past the limit of %d tool calls", maxToolCalls)
	}
	return nil
}

func (r *reader) readChoice(choice *fastjson.Value) {
	row, answer, delta := r.row, r.reply.Answer, choice.Get("delta")
	visible := delta.GetStringBytes("content")
	if len(visible) == 0 {
		visible = choice.GetStringBytes("text")
	}
	// A server in transition sends the same text under both names.
	reasoning := delta.GetStringBytes("reasoning_content")
	if len(reasoning) == 0 {
		reasoning = delta.GetStringBytes("reasoning")
	}
	answer.Text, answer.Reasoning = append(answer.Text, visible...), append(answer.Reasoning, reasoning...)
	if called := r.readToolCalls(delta.GetArray("tool_calls")); called || len(visible)+len(reasoning) > 0 {
		now := r.Clock()
		if row.FirstOutputUs == nil {
			row.FirstOutputUs = new(now)
		} else {
			row.GapsUs = append(row.GapsUs, uint64(now-r.lastOutput))
		}
		if r.lastOutput = now; len(visible) > 0 && row.FirstVisibleUs == nil {
			row.FirstVisibleUs = new(now)
		}
		if len(reasoning) > 0 && row.FirstReasoningUs == nil {
			row.FirstReasoningUs = new(now)
		}
	}
	if reason := choice.GetStringBytes("finish_reason"); len(reason) > 0 {
		row.FinishReason = text.Clip(string(reason), 100)
	}
	ids := choice.GetArray("token_ids")
	for _, id := range ids {
		r.addTokenID(id)
	}
	if len(ids) == 0 {
		for _, token := range choice.GetArray("logprobs", "content") {
			r.addTokenID(token.Get("id"))
		}
	}
}

func (r *reader) addTokenID(value *fastjson.Value) {
	if id, ok := count(value); ok {
		r.row.TokenIds = append(r.row.TokenIds, int32(id))
	}
}

// readUsage lets the last usage win, since some servers send running counts or zeros before it.
func (r *reader) readUsage(usage *fastjson.Value) {
	if usage == nil {
		return
	}
	prompt, _ := count(usage.Get("prompt_tokens"))
	completion, _ := count(usage.Get("completion_tokens"))
	if prompt == 0 && completion == 0 {
		return
	}
	setCount(&r.row.PromptTokens, usage.Get("prompt_tokens"))
	setCount(&r.row.CompletionTokens, usage.Get("completion_tokens"))
	setCount(&r.row.CachedTokens, usage.Get("prompt_tokens_details", "cached_tokens"))
	setCount(&r.row.ReasoningTokens, usage.Get("reasoning_tokens"))
	setCount(&r.row.ReasoningTokens, usage.Get("completion_tokens_details", "reasoning_tokens"))
}

func count(value *fastjson.Value) (uint32, bool) {
	if value == nil {
		return 0, false
	}
	number, err := value.Float64()
	return uint32(number), err == nil && number >= 0 && number <= math.MaxInt32
}

func setCount(field **uint32, value *fastjson.Value) {
	if n, ok := count(value); ok {
		*field = new(n)
	}
}

type toolCall struct {
	index               int
	id, name, arguments []byte
}

func (c toolCall) finish() *plugins.ToolCall {
	valid := func(part []byte) string { return strings.ToValidUTF8(string(part), "\uFFFD") }
	return &plugins.ToolCall{Id: valid(c.id), Name: valid(c.name), Arguments: valid(c.arguments)}
}

// readToolCalls joins the fragments of each call, and reports whether they held any output.
func (r *reader) readToolCalls(fragments []*fastjson.Value) (output bool) {
	for _, fragment := range fragments[:min(len(fragments), maxToolCalls+1)] {
		id, index := fragment.GetStringBytes("id"), fragment.GetInt("index")
		name, arguments := fragment.GetStringBytes("function", "name"), fragment.GetStringBytes("function", "arguments")
		at := len(r.toolCalls) - 1
		for at >= 0 && r.toolCalls[at].index != index {
			at--
		}
		// Some servers give every call index 0, and tell them apart by id.
		if at < 0 || len(name) > 0 && len(r.toolCalls[at].name) > 0 && len(id) > 0 && string(id) != string(r.toolCalls[at].id) {
			at, r.toolCalls = len(r.toolCalls), append(r.toolCalls, toolCall{index: index})
		}
		call := &r.toolCalls[at]
		if len(call.id) == 0 {
			call.id = append(call.id, id...)
		}
		call.name, call.arguments = append(call.name, name...), append(call.arguments, arguments...)
		r.toolBytes += len(id) + len(name) + len(arguments)
		output = output || len(name)+len(arguments) > 0
	}
	return output
}

func serverError(document *fastjson.Value) error {
	return &failure{causeOf(document.GetInt("error", "code")), "error in the stream: " + errorMessage(document)}
}

func errorMessage(document *fastjson.Value) string {
	for _, path := range [][]string{{"error", "message"}, {"error"}, {"message"}, {"detail"}} {
		if message := document.GetStringBytes(path...); len(message) > 0 {
			return string(message)
		}
	}
	return document.String()
}

// fieldDifference reads a duration out of chunks, from the first to hold each of its fields.
type fieldDifference struct {
	paths  [2][]string
	found  [2]bool
	unitNs int64
	// Timestamps in nanoseconds have more digits than a float keeps.
	whole    int64
	fraction float64
}

func newFieldDifference(spec *pb.ResponseTime) (d fieldDifference) {
	if spec != nil {
		d.paths = [2][]string{strings.Split(spec.Field, "."), strings.Split(spec.Minus, ".")}
		d.found[1], d.unitNs = spec.Minus == "", spec.UnitNs
	}
	return d
}

func (d *fieldDifference) observe(chunk *fastjson.Value) {
	for i, sign := range [2]int64{1, -1} {
		if d.unitNs == 0 || d.found[i] {
			continue
		}
		if value := chunk.Get(d.paths[i]...); value != nil && value.Type() == fastjson.TypeNumber {
			if whole, err := value.Int64(); err == nil {
				d.whole += sign * whole
			} else {
				d.fraction += float64(sign) * value.GetFloat64()
			}
			d.found[i] = true
		}
	}
}

func (d *fieldDifference) nanoseconds() *int64 {
	if value := (float64(d.whole) + d.fraction) * float64(d.unitNs); d.found[0] && d.found[1] && value >= 0 && value < 1e18 {
		return new(int64(math.Round(value)))
	}
	return nil
}
