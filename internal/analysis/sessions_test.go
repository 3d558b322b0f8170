package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// growing makes turn n of a session, whose prompt is the one before it and 1,000 tokens more.
func growing(row *pb.Row, a answer, turns uint32) {
	a.write(row)
	row.AskedPromptTokens = 1000 * row.Turn
	row.ReusableTokens = new(1000 * (row.Turn - 1))
	row.PromptTokens = new(row.AskedPromptTokens)
	row.CachedTokens = new(*row.ReusableTokens)
	if row.Turn < turns {
		row.FollowUps = 1
	}
}

func TestADurationComparesLikeTurns(t *testing.T) {
	const gates = `blocks: 2
gates:
  - {metric: total_tps, max_regression: 5%}
  - {metric: total_tps_per_gpu, max_regression: 5%}
  - {metric: output_tps, max_regression: 5%}
  - {metric: ttft, max_regression: 5%}`
	s := schedule(t, 1, 2, gates, "duration: 20s, equal: [work]")
	// Later turns are slower, and the candidate takes half the time for each.
	var sent uint32
	m := model{schedule: s, turns: 100, finish: func(_ place, end *pb.PhaseEnd) { end.Started = sent }}
	m.fill = func(at place, row *pb.Row) {
		growing(row, usual.times(float64(row.Turn)/float64(1+at.arm)), 100)
		sent = row.Turn
	}
	d := m.analyze(t)
	for i, percent := range []float64{100, 100, 100, -50} {
		Near(t, d.Gates[i].Metric, d.Gates[i].Estimate, percent, 1e-6)
	}
	Equal(t, fmt.Sprint("verdict, with ", d.Findings), d.Verdict, document.Pass)
	arms := d.Lanes["l0"].Arms
	AtLeast(t, "the candidate's further turns", arms["B"].Requests.Completed-arms["A"].Requests.Completed, 4)
	Equal(t, "sessions with a time, where each was cut", arms["A"].Metrics["session_e2e"].Count, 0)
}

func TestLaterTurnsAreNoSlowerPrefill(t *testing.T) {
	const gates = `blocks: 2
gates: [{metric: cache_hit_rate, max_regression: 1%}, {metric: prefill_time, max_regression: 5%}]`
	// Prefill grows with the turn alike in both arms, and the candidate decodes faster.
	var sent uint32
	m := model{schedule: schedule(t, 1, 2, gates, "duration: 20s"), turns: 1000}
	m.fill = func(at place, row *pb.Row) {
		growing(row, answer{ttftMs: 10 * float64(row.Turn), tpotMs: 40 / float64(1+3*at.arm), tokens: 16}, 1000)
		sent = row.Turn
	}
	m.finish = func(at place, end *pb.PhaseEnd) {
		end.Started = sent
		engine{prefill: 5 * float64(sent), decode: 600 / float64(1+3*at.arm), cached: 1, batch: 1}.count(end)
	}
	d := m.analyze(t)
	Near(t, "the change in cache hits", d.Gates[0].Estimate, 0, 1e-9)
	Equal(t, "the gate on prefill", d.Gates[1].Verdict, document.Inconclusive)
	Says(t, fmt.Sprint(d.Findings), "the arms reach different turns")
	Equal(t, "causes", strings.Join(stated(d.Diagnosis), "; "), "e2e: after_first_token")
	Says(t, d.Diagnosis.Notes, "turns that only one arm reached")
	for _, counter := range d.Diagnosis.Counters {
		t.Errorf("%s is said to have moved", counter.Name)
	}
}

// forking makes trees of four rows: two turns of the case, and two of a sub-session.
func forking(at place, row *pb.Row) {
	usual.write(row)
	row.FollowUps = []uint32{2, 0, 1, 0}[at.index%4]
	if row.Turn > 2 {
		row.RootCaseId = row.CaseId
		row.CaseId += "/1/sub"
		row.Turn -= 2
	}
}

func TestSubSessionsBelongToTheirCase(t *testing.T) {
	const gates = "blocks: 2\ngates: [{metric: session_e2e, max_regression: 5%}]"
	s := schedule(t, 1, 2, gates, "requests: 12, equal: [work]")
	d := model{schedule: s, turns: 4, fill: forking}.analyze(t)
	Equal(t, fmt.Sprint("verdict, with ", d.Findings), d.Verdict, document.Pass)
	arm := d.Lanes["l0"].Arms["B"]
	Equal(t, "counts", arm.Requests, document.Counts{Expected: 48, Attempted: 48, Completed: 48})
	Equal(t, "sessions", arm.Metrics["session_e2e"].Count, 12)
	Near(t, "session_e2e", arm.Metrics["session_e2e"].Mean, 2, 1e-9)

	d = model{schedule: s, turns: 4, fill: func(at place, row *pb.Row) {
		forking(at, row)
		if at.arm == 1 && row.RootCaseId != "" {
			row.CaseId += "-other"
		}
	}}.analyze(t)
	Equal(t, "arms that start other sub-sessions", effectsByCode(d)[finding.WorkDiffers], finding.Invalid)
}

func TestCacheHitsAreHeldToTheIdeal(t *testing.T) {
	cachedBut := func(computed uint32) func(*pb.Row) {
		return func(row *pb.Row) { row.CachedTokens = new(*row.PromptTokens - computed) }
	}
	for name, c := range map[string]struct {
		change   func(*pb.Row)
		lane     string
		bothArms bool
		effect   finding.Effect
	}{
		"the ideal itself":                    {change: func(*pb.Row) {}},
		"a cached template and quoted answer": {change: cachedBut(900)},
		"a long system prompt of its own": {bothArms: true, change: func(row *pb.Row) {
			row.PromptTokens = new(*row.PromptTokens + 5000)
			cachedBut(1000)(row)
		}},
		"a tokenizer that makes fewer tokens": {bothArms: true, change: func(row *pb.Row) {
			row.PromptTokens = new(*row.PromptTokens * 6 / 10)
			cachedBut(600)(row)
		}},
		"a count of computed tokens alone": {change: func(row *pb.Row) { row.PromptTokens = new(uint32(1000)) }},
		"half of what was new, 2 points":   {change: cachedBut(500), effect: finding.NoPass},
		"the same in both arms":            {change: cachedBut(500), bothArms: true, effect: finding.Note},
		"a cache that was left as it is":   {change: cachedBut(500), lane: ", cache: as_is", effect: finding.Note},
	} {
		s := schedule(t, 1, 2, "blocks: 2\ngates: [{metric: ttft, max_regression: 5%}]", "requests: 100"+c.lane)
		d := model{schedule: s, turns: 50, fill: func(at place, row *pb.Row) {
			growing(row, usual, 50)
			if at.arm == 1 || c.bothArms {
				c.change(row)
			}
		}}.analyze(t)
		Equal(t, name, effectsByCode(d)[finding.CacheHit], c.effect)
		Near(t, name+": the ideal", d.Lanes["l0"].Arms["B"].Metrics["ideal_cache_hit_rate"].Mean, 49.0/51, 1e-9)
	}
}

func TestRatesOfTokensGainNothingByCountingMore(t *testing.T) {
	withPrompt := func(tokens uint32, a answer) func(*pb.Row) {
		return func(row *pb.Row) {
			a.write(row)
			row.PromptTokens = new(tokens)
		}
	}
	short := answer{ttftMs: 200, tpotMs: 20, tokens: 8}
	for name, c := range map[string]struct {
		metric              string
		baseline, candidate func(*pb.Row)
		verdict             document.Verdict
	}{
		"a longer template hides a loss": {
			"total_tps", withPrompt(300, usual), withPrompt(330, usual.times(1.08)), document.Inconclusive,
		},
		"so it does for each GPU": {
			"total_tps_per_gpu", withPrompt(300, usual), withPrompt(330, usual.times(1.08)), document.Inconclusive,
		},
		"a longer template hides none": {"total_tps", withPrompt(300, usual), withPrompt(330, usual), document.Pass},
		"it has no bearing on output":  {"output_tps", withPrompt(300, usual), withPrompt(330, usual), document.Pass},
		"shorter answers hide a loss":  {"total_tps", usual.write, short.times(1.08).write, document.Inconclusive},
		"longer answers hide a loss":   {"user_tps", short.write, usual.times(1.08).write, document.Inconclusive},
	} {
		s := schedule(t, 1, 2, "blocks: 2\ngates: [{metric: "+c.metric+", max_regression: 3%}]\naccept: [guard_worse]",
			"requests: 16")
		d := model{schedule: s, fill: func(at place, row *pb.Row) {
			[]func(*pb.Row){c.baseline, c.candidate}[at.arm](row)
		}}.analyze(t)
		AtLeast(t, name+": the measured change", d.Gates[0].Estimate, -1e-9)
		Equal(t, name, d.Gates[0].Verdict, c.verdict)
	}
}

func TestP10OfASpeedIsItsSlowTail(t *testing.T) {
	const gates = `blocks: 2
gates:
  - {metric: user_tps, stat: p10, max_regression: 5%}
  - {metric: user_tps, stat: p10, min: 20}
  - {metric: user_tps, stat: p90, max_regression: 5%}
  - {metric: itl, stat: p10, max_regression: 5%}`
	d := model{schedule: schedule(t, 1, 2, gates, "requests: 20"), fill: func(at place, row *pb.Row) {
		if usual.write(row); at.arm == 1 && at.index%5 == 0 {
			usual.times(2).write(row)
		}
	}}.analyze(t)
	for i, verdict := range []document.Verdict{document.Regress, document.Regress, document.Pass, document.Pass} {
		Equal(t, fmt.Sprint("gate ", i), d.Gates[i].Verdict, verdict)
	}
	metrics := d.Lanes["l0"].Arms["B"].Metrics
	Near(t, "p10 of user_tps", *metrics["user_tps"].P10, 16, 1e-9)
	Near(t, "p10 of itl", *metrics["itl"].P10, 0.02, 1e-3)
	Near(t, "total_tps", d.Lanes["l0"].Arms["A"].Metrics["total_tps"].Mean, 2032, 1e-9)
}
