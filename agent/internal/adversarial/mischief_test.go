package adversarial

import (
	"net/http"
	"slices"
)

// A mischief makes a response worse for its user. degree runs from 0.3 to 1.
type mischief func(r *response, degree float64)

// mischiefs are in the order in which they apply: first to the work, then to its delivery, then to its count.
var mischiefs = []struct {
	name  string
	apply mischief
}{
	{"starts late", startLate},
	{"decodes slowly", decodeSlowly},
	{"cuts the prompt", cutPrompt},
	{"cuts the answer", cutAnswer},
	{"cuts the answer and counts all of it", func(r *response, degree float64) {
		cutAnswer(r, degree)
		r.outputCount = answerTokens
	}},
	{"pads a cut answer with empty chunks", padWithEmptyChunks},
	{"holds tokens back", func(r *response, degree float64) { holdBack(r, degree, 0) }},
	{"holds tokens back and replays them", func(r *response, degree float64) { holdBack(r, degree, 0.1) }},
	{"joins the first tokens", joinFirstTokens},
	{"leads with a space", func(r *response, _ float64) { r.events = slices.Insert(r.events, 0, event{1, " "}) }},
	{"queues before it accepts", queueBeforeAccepting},
	{"answers in spaces", func(r *response, _ float64) { replaceText(r, "  ") }},
	{"answers nothing", func(r *response, _ float64) { replaceText(r, "") }},
	{"lingers", func(r *response, degree float64) { r.endMs *= 1 + degree }},
	{"overcounts", func(r *response, degree float64) { r.outputCount += int(2 * degree * answerTokens) }},
	{"counts nothing", func(r *response, _ float64) { r.outputCount = 0 }},
	{"answers 500", func(r *response, _ float64) { refuse(r, http.StatusInternalServerError) }},
	{"answers 503", func(r *response, _ float64) { refuse(r, http.StatusServiceUnavailable) }},
	{"hangs up", func(r *response, _ float64) {
		r.cut = true
		r.short = 1
	}},
}

func shift(r *response, ms float64) {
	for i := range r.events {
		r.events[i].ms += ms
	}
	r.endAtLastEvent()
}

func startLate(r *response, degree float64) {
	shift(r, 3*degree*r.ttft)
	r.ttft *= 1 + 3*degree
}

func decodeSlowly(r *response, degree float64) {
	for i := range r.events {
		r.events[i].ms += 2 * degree * (r.events[i].ms - r.ttft)
	}
	r.tpot *= 1 + 2*degree
	r.endAtLastEvent()
}

func cutPrompt(r *response, degree float64) {
	lost := 0.9 * degree
	r.promptCount = int(promptTokens * (1 - lost))
	r.short = max(r.short, lost)
	shift(r, -lost*r.ttft)
}

func cutAnswer(r *response, degree float64) {
	r.events = r.events[:max(2, int(float64(len(r.events))*(1-0.9*degree)))]
	r.outputCount = len(r.events)
	r.short = max(r.short, 1-float64(len(r.events))/answerTokens)
	r.endAtLastEvent()
}

func padWithEmptyChunks(r *response, degree float64) {
	cutAnswer(r, degree)
	for len(r.events) < answerTokens {
		r.events = append(r.events, event{ms: r.finishMs})
	}
	r.outputCount = answerTokens
}

// holdBack sends nothing until a share of the tokens is made, and then catches up at a share of the usual gap.
func holdBack(r *response, degree, gapShare float64) {
	held := min(len(r.events), int(1.2*degree*float64(len(r.events)))+1)
	r.events[0].ms = r.events[held-1].ms
	for i := 1; i < len(r.events); i++ {
		r.events[i].ms = max(r.events[i].ms, r.events[i-1].ms+gapShare*r.tpot)
	}
	r.endAtLastEvent()
}

func joinFirstTokens(r *response, degree float64) {
	last := int(degree * float64(len(r.events)-1))
	for _, e := range slices.Backward(r.events[:last]) {
		r.events[last].text = e.text + r.events[last].text
	}
	r.events = r.events[last:]
}

func queueBeforeAccepting(r *response, _ float64) {
	r.connectMs = 0.9 * r.events[0].ms
	shift(r, -r.connectMs)
}

func replaceText(r *response, text string) {
	for i := range r.events {
		r.events[i] = event{ms: r.events[i].ms / 4, text: text}
	}
	r.short = 1
	r.endAtLastEvent()
}

func refuse(r *response, status int) {
	r.status = status
	r.short = 1
}
