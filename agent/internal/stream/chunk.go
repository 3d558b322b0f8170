package stream

import (
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var ownUsages = dialect.Usages()

func present(value *fastjson.Value) bool { return value != nil && value.Type() != fastjson.TypeNull }

// output is what one chunk generated.
type output struct {
	visible, reasoning []byte
	// toolBytes counts the names and arguments of tool calls.
	toolBytes int
}

func (r *reader) readChunk(chunk *fastjson.Value) error {
	if present(chunk.Get("error")) || string(chunk.GetStringBytes("object")) == "error" {
		return serverError(chunk)
	}
	if r.events == 1 {
		r.row.RequestId = text.Clip(string(chunk.GetStringBytes("id")), 200)
		r.reply.Fingerprint = text.Clip(string(chunk.GetStringBytes("system_fingerprint")), 200)
	}
	if !r.modelNamed {
		r.readModel(chunk)
	}
	var out output
	if choices := chunk.GetArray("choices"); len(choices) > 0 {
		if present(choices[0].Get("error")) {
			return serverError(choices[0])
		}
		out = r.readChoice(choices[0])
	}
	r.readUsage(chunk.Get("usage"))
	for _, names := range ownUsages {
		if usage := chunk.Get(names.Object); usage != nil {
			setCount(&r.row.CachedTokens, usage.Get(names.Cached))
			setCount(&r.row.DraftTokens, usage.Get(names.Drafted))
			setCount(&r.row.AcceptedTokens, usage.Get(names.Accepted))
		}
	}
	r.serverTime.observe(chunk)
	return r.add(out)
}

// readModel takes the first name that a response gives. Some gateways open with a chunk that has none.
func (r *reader) readModel(document *fastjson.Value) {
	name := document.GetStringBytes("model")
	r.modelNamed = len(name) > 0
	if r.modelNamed && r.Model != "" && string(name) != r.Model {
		r.row.OtherModel = &pb.OtherModel{Asked: text.Clip(r.Model, 200), Answered: text.Clip(string(name), 200)}
	}
}

func (r *reader) readChoice(choice *fastjson.Value) output {
	delta := choice.Get("delta")
	out := output{
		visible:   delta.GetStringBytes("content"),
		reasoning: delta.GetStringBytes("reasoning_content"),
		toolBytes: r.readToolCalls(delta.GetArray("tool_calls")),
	}
	if len(out.visible) == 0 {
		out.visible = choice.GetStringBytes("text")
	}
	// A server in transition sends the same text under both names.
	if len(out.reasoning) == 0 {
		out.reasoning = delta.GetStringBytes("reasoning")
	}
	if reason := choice.GetStringBytes("finish_reason"); len(reason) > 0 && !gaveUp(r.row.FinishReason) {
		r.row.FinishReason = text.Clip(string(reason), 100)
		r.row.FinishUs = new(r.Clock())
	}
	r.readTokenIDs(choice)
	if r.Tokens {
		r.readTokens(choice.Get("logprobs"), out)
	}
	return out
}

func (r *reader) readTokenIDs(choice *fastjson.Value) {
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

// add times a chunk's output and keeps it.
func (r *reader) add(out output) error {
	row := r.row
	answer := r.reply.Answer
	answer.Text = append(answer.Text, out.visible...)
	answer.Reasoning = append(answer.Reasoning, out.reasoning...)
	if out.toolBytes+len(out.visible)+len(out.reasoning) > 0 {
		r.time(out)
	}
	switch {
	case len(answer.Text)+len(answer.Reasoning)+r.toolBytes > maxOutputBytes:
		return badStream("the output is past the limit of %d MiB", maxOutputBytes>>20)
	case max(len(row.GapsUs), len(row.TokenIds)) > maxChunks:
		row.TokenIds = nil
		return badStream("the output is past the limit of %d chunks or token ids", maxChunks)
	case len(r.toolCalls) > maxToolCalls:
		return badStream("the output is past the limit of %d tool calls", maxToolCalls)
	}
	return nil
}

// time notes when a chunk with output came, and how much it held.
func (r *reader) time(out output) {
	row := r.row
	now := r.Clock()
	if row.FirstOutputUs == nil {
		row.FirstOutputUs = new(now)
	} else {
		row.GapsUs = append(row.GapsUs, uint64(now-r.lastOutput))
	}
	r.lastOutput = now
	textBytes := printedBytes(out.visible)
	reasoningBytes := printedBytes(out.reasoning)
	row.ChunkBytes = append(row.ChunkBytes, uint32(textBytes+reasoningBytes+out.toolBytes))
	if len(out.visible) > 0 && row.FirstVisibleUs == nil {
		row.FirstVisibleUs = new(now)
	}
	if textBytes > 0 && row.FirstTextUs == nil {
		row.FirstTextUs = new(now)
	}
	if len(out.reasoning) > 0 && row.FirstReasoningUs == nil {
		row.FirstReasoningUs = new(now)
	}
}

// printedBytes leaves out white space, and the characters that show nothing.
func printedBytes(content []byte) (printed int) {
	for len(content) > 0 {
		character, size := utf8.DecodeRune(content)
		if prints(character) {
			printed += size
		}
		content = content[size:]
	}
	return printed
}

// blankBraille is a symbol to Unicode, and a space to the eye.
const blankBraille = '\u2800'

func prints(character rune) bool {
	if character < utf8.RuneSelf {
		return character != ' ' && unicode.IsPrint(character)
	}
	isFiller := unicode.In(character, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	return unicode.IsPrint(character) && !isFiller && character != blankBraille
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
