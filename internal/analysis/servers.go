package analysis

import (
	"math"
	"math/bits"
	"slices"

	"github.com/orchestrator/orchestrator/internal/dialect"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// noteServer passes on what the probe found of a launch's server.
func (j *judgement) noteServer(l *launch) {
	for _, feature := range l.ready.GetOmittedFeatures() {
		if feature == experiment.FeatureReuse {
			j.findings.add(newFinding(finding.ConnectionsClosed,
				"a server closes a connection after one request, so every arm used connections: fresh"))
			continue
		}
		j.findings.add(newFinding(finding.FieldLeftOut,
			"a server does not take the request field %s, so it was left out in every arm of a block", feature))
	}
	for _, notice := range l.ready.GetNotices() {
		code := finding.Code(notice.Code)
		if code == finding.LengthsEstimated {
			// Every arm is sent the same text.
			j.findings.add(newFinding(code, "%s", notice.Message))
		} else {
			j.findings.add(newFinding(code, "arm %s: %s", j.armName(l.Arm), notice.Message).of(l.Arm))
		}
	}
}

func connectionsOf(arm *pb.Arm) string {
	if arm.ReuseConnections {
		return "reuse"
	}
	return ""
}

// fillOmittedCachedTokens reads a usage without cached tokens as zero, in an arm that has given them elsewhere. vLLM
// and SGLang leave the field out when nothing was cached, and a mean of the rest would be too high.
func (c *collector) fillOmittedCachedTokens() {
	reports := map[uint32]bool{}
	for _, l := range c.launches {
		for _, run := range l.runs {
			if slices.ContainsFunc(run.phases, func(p phaseData) bool { return p.whole.reportsCached }) {
				reports[l.Arm] = true
			}
		}
	}
	for _, l := range c.launches {
		for _, run := range l.runs {
			if reports[l.Arm] {
				run.fillOmittedCachedTokens()
			}
		}
	}
}

func (r *laneRun) fillOmittedCachedTokens() {
	r.symptoms.cacheReported = true
	for i := range r.phases {
		r.phases[i].whole.fillOmittedCachedTokens()
		for _, round := range r.phases[i].rounds {
			round.fillOmittedCachedTokens()
		}
	}
	column := slices.Index(r.lane.metrics, metric.CachedTokens)
	for at := range r.rows {
		row := &r.rows[at]
		if !row.ok || row.prompt == unknownCount || row.cached != unknownCount {
			continue
		}
		row.cached = 0
		switch {
		case column < 0:
		case at < len(r.columns[column]):
			r.columns[column][at] = 0
		default:
			r.set(&r.columns[column], at, 0)
		}
	}
}

func (s *span) fillOmittedCachedTokens() {
	if !math.IsNaN(s.PromptTokens) {
		s.CachedTokens = s.reportedCached
	}
}

// cutPrompts finds the prompts that seem to have been cut, for an engine that does so in silence.
func cutPrompts(runs []*laneRun) (notes noteList) {
	var count int
	var length uint32
	var advice string
	for _, run := range runs {
		engine, _ := dialect.Named(run.launch.ready.GetEngine())
		if engine.ContextAdvice == "" {
			continue
		}
		advice = engine.ContextAdvice
		count += run.symptoms.atContext
		length = max(length, run.symptoms.context)
	}
	notes.addIf(count > 0, finding.PromptCut, "the prompt seems to have been cut to %d tokens in %s; %s",
		length, text.Count(count, "request"), advice)
	return notes
}

const (
	smallestContext = 2048
	// contextSlack is the room that a server may leave at the end of its context.
	contextSlack = 8
)

// looksCut holds for a prompt far shorter than asked, or, where no length was asked, one that just fills a usual
// context.
func looksCut(asked, got uint32) bool {
	if got == 0 {
		return false
	}
	context := uint32(1) << bits.Len32(got-1)
	fills := context >= smallestContext && context-got <= contextSlack
	if asked == 0 {
		return fills
	}
	return got < asked && (fills || asked-got > max(templateTokens, asked/10))
}
