package stream

import (
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func present(value *fastjson.Value) bool { return value != nil && value.Type() != fastjson.TypeNull }

func (r *reader) readChunk(chunk *fastjson.Value) error {
	r.recordFields(chunk)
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
	var choice *fastjson.Value
	if choices := chunk.GetArray("choices"); len(choices) > 0 {
		choice = choices[0]
		if present(choice.Get("error")) {
			return serverError(choice)
		}
		r.readChoice(choice, &out)
		for _, further := range choices[1:] {
			r.unread.noteBesideOutput(furtherChoicePath, nil, further)
		}
	}
	r.readTokenIDs(chunk, choice)
	r.readCounts(chunk, choice)
	r.serverTime.observe(chunk)
	switch {
	case out.size() > 0:
		r.unread.observeOutput(chunk, r.path[:0])
	case r.row.FinishReason == "":
		r.unread.observeSilent(chunk, r.path[:0])
	}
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

func (r *reader) readChoice(choice *fastjson.Value, out *output) {
	r.readDelta(choice.Get("delta"), out)
	if len(out.visible) == 0 {
		out.visible = choice.GetStringBytes("text")
	}
	r.readFinish(choice)
	if r.row.FinishReason != "" && r.row.FirstOutputUs == nil && out.size() == 0 {
		// A gateway that does not stream may send the whole message in its one event.
		r.readDelta(choice.Get("message"), out)
	}
	if r.Tokens {
		r.readTokens(choice.Get("logprobs"), *out)
	}
}

// readFinish keeps a reason that is a failure, which no later one undoes.
func (r *reader) readFinish(choice *fastjson.Value) {
	reason := choice.GetStringBytes("finish_reason")
	hasFailed := r.row.FinishReason != "" && !metric.Completes(r.row.FinishReason)
	if len(reason) == 0 || string(reason) == "null" || hasFailed {
		return
	}
	r.unread.observeFinish(choice.GetInt("index"))
	r.row.FinishReason = metric.UsualFinishReason(text.Clip(string(reason), 100))
	r.row.FinishUs = new(r.Clock())
}

var ownTokenIDs = dialect.TokenIDsPaths()

func (r *reader) readTokenIDs(chunk, choice *fastjson.Value) {
	ids := choice.GetArray("token_ids")
	for i := 0; len(ids) == 0 && i < len(ownTokenIDs); i++ {
		ids = chunk.GetArray(ownTokenIDs[i]...)
	}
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
	if out.size() > 0 {
		r.time(out)
		r.textEnds = append(r.textEnds, int32(len(answer.Text)))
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

func serverError(document *fastjson.Value) error {
	return &failure{causeOf(statusIn(document)), "error in the stream: " + errorMessage(document)}
}

func errorMessage(document *fastjson.Value) string {
	for _, path := range [][]string{{"error", "message"}, {"error"}, {"message"}, {"detail"}} {
		if message := document.GetStringBytes(path...); len(message) > 0 {
			return string(message)
		}
	}
	return document.String()
}
