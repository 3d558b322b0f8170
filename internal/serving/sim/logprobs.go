package sim

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const maxAlternatives = 20

// alternatives is how many likeliest tokens a request wants with each. Chat and completions ask differently.
func (r *request) alternatives() int {
	if r.Logprobs == nil {
		return 0
	}
	if r.isChat() && string(r.Logprobs) == "true" {
		return min(r.TopLogprobs, maxAlternatives)
	}
	count, _ := strconv.Atoi(string(r.Logprobs)) // Anything else asks for none.
	return min(count, maxAlternatives)
}

// logprobs lists a token, and then others that each get the same share of what is left.
func (a *answer) logprobs(piece json.RawMessage) string {
	count := a.request.alternatives()
	if count <= 0 || a.confidence <= 0 || a.confidence >= 1 {
		return "null"
	}
	format := `%s:%g`
	if a.request.isChat() {
		format = `{"token":%s,"logprob":%g}`
	}
	listed := []string{fmt.Sprintf(format, piece, math.Log(a.confidence))}
	for rank := 1; rank < count; rank++ {
		logprob := math.Log(a.confidence) + float64(rank)*math.Log1p(-a.confidence)
		listed = append(listed, fmt.Sprintf(format, fmt.Sprintf(`"other%d"`, rank), logprob))
	}
	top := strings.Join(listed, ",")
	if a.request.isChat() {
		return fmt.Sprintf(`{"content":[{"token":%s,"top_logprobs":[%s]}]}`, piece, top)
	}
	return fmt.Sprintf(`{"tokens":[%s],"top_logprobs":[{%s}]}`, piece, top)
}
