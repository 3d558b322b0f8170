package stream

import (
	"cmp"
	"math"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

var ownUsages = dialect.Usages()

// readCounts takes a chunk's usage, wherever a provider puts it.
func (r *reader) readCounts(chunk, choice *fastjson.Value) {
	r.readUsage(chunk.Get("usage"))
	if r.row.FinishReason != "" && r.row.CompletionTokens == nil {
		r.readUsage(cmp.Or(choice.Get("usage"), chunk.Get("x_groq", "usage")))
	}
	for _, names := range ownUsages {
		if usage := chunk.Get(names.Object); usage != nil {
			setCount(&r.row.CachedTokens, usage.Get(names.Cached))
			setCount(&r.row.DraftTokens, usage.Get(names.Drafted))
			setCount(&r.row.AcceptedTokens, usage.Get(names.Accepted))
		}
	}
}

// readUsage lets the last usage win, since some servers send running counts or zeros before it.
func (r *reader) readUsage(usage *fastjson.Value) {
	if !present(usage) {
		return
	}
	promptField := cmp.Or(usage.Get("prompt_tokens"), usage.Get("input_tokens"))
	completionField := cmp.Or(usage.Get("completion_tokens"), usage.Get("output_tokens"))
	prompt, _ := count(promptField)
	completion, _ := count(completionField)
	if prompt == 0 && completion == 0 {
		return
	}
	row := r.row
	setCount(&row.PromptTokens, promptField)
	setCount(&row.CompletionTokens, completionField)
	setCount(&row.CachedTokens, usage.Get("cached_tokens"))
	setCount(&row.CachedTokens, usage.Get("prompt_cache_hit_tokens"))
	setCount(&row.CachedTokens, usage.Get("prompt_tokens_details", "cached_tokens"))
	setCount(&row.ReasoningTokens, usage.Get("reasoning_tokens"))
	setCount(&row.ReasoningTokens, usage.Get("completion_tokens_details", "reasoning_tokens"))

	// Some providers leave reasoning out of the completion's tokens. It then shows in the total, or by being more.
	total, _ := count(usage.Get("total_tokens"))
	apart := total - min(total, prompt+completion)
	if row.GetReasoningTokens() > completion {
		apart = row.GetReasoningTokens()
	}
	isReasoning := apart == row.GetReasoningTokens() || row.ReasoningTokens == nil && apart != row.GetCachedTokens()
	if apart > 0 && isReasoning && row.CompletionTokens != nil && row.PromptTokens != nil {
		row.ReasoningTokens = new(apart)
		row.CompletionTokens = new(min(completion+apart, math.MaxInt32))
	}
}

// dropUncountedReasoning makes a count of zero unknown where reasoning came, as with a parser that counts none.
func (r *reader) dropUncountedReasoning() {
	if r.row.GetReasoningTokens() == 0 && printedBytes(r.reply.Answer.Reasoning) > 0 {
		r.row.ReasoningTokens = nil
	}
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
