package tally

import "math"

// The hits that are let through beyond the ideal are the less of these shares: of all prompt tokens, and of those that
// no cache can hold. The second matters in long sessions, where the ideal itself is within 5 points of all.
const (
	promptSlack   = 0.05
	newTokenSlack = 0.2
)

// CacheCeiling sets an arm's cache hits against the ideal, over every turn of the phases whose workload gives that.
type CacheCeiling struct {
	requests, prompt, cached, asked, reusable float64
	// quotable totals the answers that were followed up. A server caches these too, and a later prompt may quote them.
	quotable float64
}

// CacheCeilingOf reports whether the runs have both an ideal and a count of their prompts.
func CacheCeilingOf(runs []*Run) (c CacheCeiling, known bool) {
	for _, run := range runs {
		for phase := range run.MeasuredPhases() {
			whole := phase.Whole
			if whole.AskedPromptTokens > 0 && !math.IsNaN(whole.ReusableTokens+whole.PromptTokens) {
				c.add(phase)
			}
		}
	}
	return c, c.prompt > 0
}

func (c *CacheCeiling) add(phase *Phase) {
	whole := phase.Whole
	prompt, cached := whole.PromptTokens, whole.reportedCached
	if math.Abs(prompt+cached-whole.AskedPromptTokens) < math.Abs(prompt-whole.AskedPromptTokens) {
		// This server counts only the tokens that it computed.
		prompt += cached
	}
	// A counter that gives more than was sent counts something else.
	if counted, _ := phase.cachedTokens(); counted <= prompt {
		cached = max(cached, counted)
	}
	c.requests += whole.Requests
	c.prompt += prompt
	c.cached += cached
	c.asked += whole.AskedPromptTokens
	c.reusable += whole.ReusableTokens
	c.quotable += whole.quotable
}

// Hits is the measured share of the prompt tokens.
func (c CacheCeiling) Hits() float64 { return c.cached / c.prompt }

// Ideal is the share that a cache with no limit would hold.
func (c CacheCeiling) Ideal() float64 { return c.reusable / c.asked }

// newTokens is the least that the server must compute. Tokens that it counts beyond those asked may all be a
// template's, and cached; if it counts fewer, its tokenizer is taken to make fewer of every part.
func (c CacheCeiling) newTokens() float64 {
	return (1-c.Ideal())*min(c.asked, c.prompt) - c.quotable - templateTokens*c.requests
}

// Slack is the share of the prompt tokens by which hits may differ and mean nothing.
func (c CacheCeiling) Slack() float64 {
	return min(promptSlack, newTokenSlack*max(0, c.newTokens())/c.prompt)
}

// IsExceeded reports whether the server found clearly more in its cache than had been sent before.
func (c CacheCeiling) IsExceeded() bool {
	return c.newTokens() > 0 && c.Hits() > 1-c.newTokens()/c.prompt+c.Slack()
}
