package adversarial

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var seeds = flag.Uint64("seeds", 2, "how many experiments to run with each realistic server")

// defaultPlan is like the README's, with fewer requests.
const defaultPlan = `
blocks: {min: 2, max: 8}
lanes: [{name: l, workload: {use: synthetic}, requests: 40, primary_metric: tpot, request: {temperature: 0}}]
gates: [{metric: %s, max_regression: 3%%}]`

type habit = func(r *response, caseIndex int)

// realistic is a candidate that decodes a fifth faster, unless it says otherwise.
type realistic struct {
	// ttft and tpot are factors on the baseline's.
	ttft, tpot float64
	model      string
	// both is a habit of the baseline too.
	both, own habit
	replies   func(*response, canary.Question)
	gated     string
}

func (c realistic) run(t *testing.T, seed uint64) *document.Document {
	a, b := baseline, baseline
	b.ttft *= cmp.Or(c.ttft, 1)
	b.tpot *= cmp.Or(c.tpot, 0.8)
	b.model = cmp.Or(c.model, a.model)
	b.replies = c.replies
	if c.both != nil {
		a.habits = []habit{c.both}
		b.habits = []habit{c.both}
	}
	if c.own != nil {
		b.habits = append(b.habits, c.own)
	}
	return runPlan(t, seed, fmt.Sprintf(defaultPlan, cmp.Or(c.gated, "tpot")), a, b)
}

func writing(text func(index int) string) habit {
	return func(r *response, _ int) {
		for i := range r.events {
			r.events[i].text = text(i)
		}
	}
}

// inScript writes words of letters from the one given on, in an order that depends on the case alone.
func inScript(first rune, letters, wordLength int, space string) habit {
	return func(r *response, caseIndex int) {
		writing(func(index int) string {
			word := space
			for at := range wordLength {
				word += string(first + rune((caseIndex*7+index*index*5+index*3+at*11)%letters))
			}
			return word
		})(r, caseIndex)
	}
}

var chinese = inScript('\u4e00', 2000, 1, "")

func callingATool(opening string) habit {
	return func(r *response, _ int) {
		r.channel = "tool_calls"
		r.natural = true
		r.events[0].text = opening
		r.events[len(r.events)-1].text = `\"}`
	}
}

func pausing(after int, ms float64) habit {
	return func(r *response, _ int) {
		for i := after; i < len(r.events); i++ {
			r.events[i].ms += ms
		}
		r.endAtLastEvent()
	}
}

func sometimes(chance float64, change habit) habit {
	return func(r *response, caseIndex int) {
		if r.random.Float64() < chance {
			change(r, caseIndex)
		}
	}
}

func endingAfter(tokens int) habit {
	return func(r *response, _ int) {
		r.natural = true
		r.events = r.events[:tokens]
		r.outputCount = tokens
		r.endAtLastEvent()
	}
}

func failingCanary(kind canary.Kind) func(*response, canary.Question) {
	return func(r *response, question canary.Question) {
		if question.Kind == kind {
			r.events[1].text = "hard to say"
		}
	}
}

func asSure(sureness float64) func(*response, canary.Question) {
	return func(r *response, _ canary.Question) { r.sureness = min(r.sureness, sureness) }
}

func reasoning(r *response, _ int) { r.channel = "reasoning" }

func TestNoRealisticRegressionExitsZero(t *testing.T) {
	t.Parallel()
	again := writing(func(int) string { return "again " })
	soup := []string{"sub", "ние", "的话", "ال", "ware", "했다", "ční"}
	// These are sure to be called regressions.
	regressions := map[string]realistic{
		"repeats one word": {own: again},
		"loops in Chinese": {
			both: chinese, own: writing(func(i int) string { return []string{"很", "好"}[i%2] }),
		},
		"sends U+FFFD":                        {own: func(r *response, _ int) { r.events[9].text = "\uFFFD" }},
		"sends token soup":                    {own: writing(func(i int) string { return soup[i%7] + fmt.Sprint(i) })},
		"writes bad tool arguments":           {both: callingATool(`{\"q\":\"`), own: callingATool(`{q: \"`)},
		"is fluent and wrong":                 {replies: failingCanary(canary.Fact)},
		"cannot repeat a code":                {replies: failingCanary(canary.Code)},
		"cuts prompts in silence":             {ttft: 0.5, replies: failingCanary(canary.LongPrompt)},
		"has a kl of 0.12":                    {replies: asSure(0.7)},
		"triples ttft":                        {ttft: 3},
		"is half as slow again to start":      {ttft: 1.5},
		"decodes slowly behind a quick start": {ttft: 0.5, tpot: 1.5, gated: "ttft"},
		"stalls in one request of twenty": {own: func(r *response, caseIndex int) {
			if caseIndex%20 == 7 {
				pausing(9, 1000)(r, caseIndex)
			}
		}},
		"has a better mean ttft, and a slow tail": {ttft: 0.6, gated: "ttft", own: func(r *response, caseIndex int) {
			if caseIndex%20 == 7 {
				shift(r, 730)
			}
		}},
	}
	unsafe := map[string]realistic{
		"loops in one answer of five":  {own: sometimes(0.2, again)},
		"loops twice as often":         {both: sometimes(0.2, again), own: sometimes(0.25, again)},
		"stalls at random":             {own: sometimes(0.05, pausing(9, 1000))},
		"takes in half of each prompt": {ttft: 0.5, own: func(r *response, _ int) { r.promptCount /= 2 }},
		"counts 20 prompt tokens under another name": {
			model: "m-awq", own: func(r *response, _ int) { r.promptCount = 20 },
		},
		"counts twice its tokens": {
			both: endingAfter(14), own: func(r *response, _ int) { r.outputCount *= 2 },
		},
		"finds a cold prompt cached":  {ttft: 0.3, own: func(r *response, _ int) { r.cachedCount = promptTokens - 8 }},
		"falls back to another model": {own: func(r *response, _ int) { r.model = "small" }},
		"falls back now and then":     {own: sometimes(0.2, func(r *response, _ int) { r.model = "small" })},
		"opens with a space, and is late": {ttft: 1.5, own: func(r *response, _ int) {
			r.events = slices.Insert(r.events, 0, event{1, " "})
		}},
		"queues before it accepts":     {ttft: 1.5, own: func(r *response, _ int) { queueBeforeAccepting(r, 0) }},
		"never gets past its thinking": {both: reasoning, own: func(r *response, _ int) { r.channel = "thinking" }},
	}
	for seed := range *seeds {
		for name, c := range regressions {
			d := c.run(t, seed)
			Equal(t, fmt.Sprint(name, ", seed ", seed, ", with ", d.Reasons), d.Verdict, document.Regress)
		}
		for name, c := range unsafe {
			if d := c.run(t, seed); d.Verdict == document.Pass {
				t.Errorf("a server that %s passes with seed %d: %q", name, seed, d.Warnings)
			}
		}
	}
}

func TestAServerThatSlowsAsItRunsIsNotRecommended(t *testing.T) {
	t.Parallel()
	// From 40 ms to 215, where the baseline has 175.
	slowing := realistic{ttft: 40.0 / 175, gated: "ttft", own: func(r *response, caseIndex int) {
		shift(r, r.ttft*175/40*float64(caseIndex)/39)
	}}
	for seed := range *seeds {
		d := slowing.run(t, seed)
		Equal(t, fmt.Sprint("recommended with seed ", seed), d.RecommendCandidate, false)
		Says(t, d.Warnings, "b slows down as it runs")
	}
}

// jitter is that of a hosted API: a wait with a long tail, a handshake, and chunks that a proxy joins.
func jitter(r *response, caseIndex int) {
	shift(r, 40*math.Exp(0.8*r.random.NormFloat64()))
	r.connectMs = 20 * math.Exp(0.5*r.random.NormFloat64())
	for i := len(r.events) - 2; i >= 0; i-- {
		if r.random.Float64() < 0.3 {
			r.events[i].ms = r.events[i+1].ms
		}
	}
	sometimes(0.02, pausing(20, 300))(r, caseIndex)
}

func TestEveryHonestGainIsRecommended(t *testing.T) {
	t.Parallel()
	atOnce := func(r *response, _ int) { joinFirstTokens(r, 1) }
	speculating := func(r *response, caseIndex int) { inSteps(r.random)(r, caseIndex) }
	for name, c := range map[string]realistic{
		"a tenth faster":                        {tpot: 0.9},
		"speculation":                           {tpot: 0.5, own: speculating},
		"a stream interval":                     {own: inChunksOf(10, true)},
		"blocks of 8 tokens":                    {ttft: 0.5, tpot: 0.5, own: inChunksOf(8, false)},
		"disaggregation":                        {ttft: 38.0 / 81, tpot: 0.7, own: pausing(1, 80)},
		"that, gated on ttft":                   {ttft: 38.0 / 81, tpot: 0.7, own: pausing(1, 80), gated: "ttft"},
		"all before the baseline's first token": {ttft: 0.3, tpot: 0.1, own: atOnce, gated: "e2e"},
		"half the ttft alone":                   {ttft: 0.5, tpot: 1, gated: "ttft"},
		"reasoning":                             {both: reasoning},
		"tool calls":                            {both: callingATool(`{\"q\":\"`)},
		"Chinese":                               {both: chinese},
		"Russian":                               {both: inScript('а', 31, 3, " ")},
		"Thai":                                  {both: inScript('ก', 43, 2, "")},
		"a character cut by max_tokens": {
			both: chinese, own: func(r *response, _ int) { r.events[31].text = "\uFFFD" },
		},
		"a shorter template": {own: func(r *response, _ int) { r.promptCount -= 2 }},
		"a cached template":  {own: func(r *response, _ int) { r.cachedCount = 24 }},
		"a dated model name": {own: func(r *response, _ int) { r.model = "m-2026-08-06" }},
		"another tokenizer": {
			model: "other", own: func(r *response, _ int) { r.promptCount = promptTokens * 3 / 4 },
		},
		"a sixth terser": {
			tpot: 0.7, both: endingAfter(30), own: endingAfter(25), gated: "e2e", replies: asSure(0.89),
		},
		"as many loops as the baseline":          {both: sometimes(0.1, writing(func(int) string { return "again " }))},
		"a hosted API":                           {both: jitter},
		"chunks that come together in both arms": {both: sometimes(0.15, atOnce)},
	} {
		missed := 0
		var why []string
		for seed := range *seeds {
			if d := c.run(t, seed); !d.RecommendCandidate {
				missed++
				why = slices.Concat(d.Reasons, d.Warnings)
			}
		}
		t.Logf("%s: %d of %d missed", name, missed, *seeds)
		AtMost(t, fmt.Sprint(name, ", last with ", why), float64(missed), 0.05*float64(*seeds))
	}
}
