package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

var longNumber = regexp.MustCompile(`\b\d{6,}\b`)

// answer is what a request will be sent. It depends on the prompt alone, so arms give equal output.
type answer struct {
	request *request
	// tokens includes the reasoning, which comes first.
	tokens          int
	reasoningTokens int
	// scripted is the visible text, where it is not random words.
	scripted     []string
	toolName     string
	finishReason string
	confidence   float64
	random       *rand.Rand
	// untimed is set for the canary's questions, which nobody times and so need not wait.
	untimed bool
}

func compose(config Config, body *request, promptTokens []string) *answer {
	prompt := strings.Join(promptTokens, " ")
	digest := fnv.New64a()
	digest.Write([]byte(prompt))
	a := &answer{request: body, finishReason: "stop", random: rand.New(rand.NewPCG(digest.Sum64(), 0))}
	a.confidence = config.Confidence

	script := config.Answer
	if config.Recall {
		script = cmp.Or(longNumber.FindString(prompt), script)
	}
	right, isCanary := body.canaryAnswer()
	script = cmp.Or(script, right)
	a.untimed = isCanary
	if body.wantsToolCall() {
		a.toolName = body.Tools[0].Function.Name
		a.finishReason = "tool_calls"
		script = "{ }"
	}
	naturalTokens := config.AnswerTokens
	if script != "" {
		a.scripted = strings.SplitAfter(script, " ")
		naturalTokens = len(a.scripted)
	}
	if body.isChat() {
		a.reasoningTokens = config.ReasoningTokens
	}
	a.tokens = a.reasoningTokens + naturalTokens
	if naturalTokens == 0 || body.IgnoreEOS || a.tokens > body.tokenLimit() {
		a.tokens = body.tokenLimit()
		a.finishReason = "length"
	}
	return a
}

// nextToken gives token i, with its text in JSON. Tokens must be asked for in order.
func (a *answer) nextToken(i int) (id int, piece []byte) {
	id = a.random.IntN(1000)
	if visible := i - a.reasoningTokens; visible >= 0 && visible < len(a.scripted) {
		return id, jsonobject.Encode(a.scripted[visible])
	}
	return id, fmt.Appendf(nil, `" w%d"`, id)
}

// appendChoice appends the choice that carries the next token, which is token i.
func (a *answer) appendChoice(out []byte, i int) []byte {
	id, piece := a.nextToken(i)
	out = append(out, `{"index":0,`...)
	out = a.appendPiece(out, i, piece)
	if a.request.ReturnTokenIDs {
		out = fmt.Appendf(out, `,"token_ids":[%d]`, id)
	}
	out = append(out, `,"logprobs":`...)
	out = append(out, a.logprobs(piece)...)
	if i == a.tokens-1 {
		return fmt.Appendf(out, `,"finish_reason":%q}`, a.finishReason)
	}
	return append(out, `,"finish_reason":null}`...)
}

func (a *answer) appendPiece(out []byte, i int, piece []byte) []byte {
	switch {
	case !a.request.isChat():
		return fmt.Appendf(out, `"text":%s`, piece)
	case i < a.reasoningTokens:
		return fmt.Appendf(out, `"delta":{"reasoning":%s}`, piece)
	case a.toolName != "" && i == a.reasoningTokens:
		const opening = `"delta":{"tool_calls":[{"index":0,"id":"call-1","function":{"name":%s,"arguments":%s}}]}`
		return fmt.Appendf(out, opening, jsonobject.Encode(a.toolName), piece)
	case a.toolName != "":
		return fmt.Appendf(out, `"delta":{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, piece)
	}
	return fmt.Appendf(out, `"delta":{"content":%s}`, piece)
}
