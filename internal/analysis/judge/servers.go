package judge

import (
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
)

// noteServer passes on what the probe found of a launch's server.
func (j *Judgement) noteServer(l *tally.Launch) {
	for _, feature := range l.Ready.GetOmittedFeatures() {
		if feature == experiment.FeatureReuse {
			j.findings.add(newFinding(finding.ConnectionsClosed,
				"a server closes a connection after one request, so every arm used connections: fresh"))
			continue
		}
		if strings.HasPrefix(feature, "cache_salt") && !slices.ContainsFunc(j.Launches, takesSalt) {
			continue
		}
		j.findings.add(newFinding(finding.FieldLeftOut,
			"a server does not take the request field %s, so it was left out in every arm of a block", feature))
	}
	for _, notice := range l.Ready.GetNotices() {
		code := finding.Code(notice.Code)
		if code == finding.LengthsEstimated {
			// Every arm is sent the same text.
			j.findings.add(newFinding(code, "%s", notice.Message))
		} else {
			j.findings.add(newFinding(code, "arm %s: %s", j.ArmName(l.Arm), notice.Message).of(l.Arm))
		}
	}
}

// takesSalt holds where leaving cache_salt out makes a difference.
func takesSalt(l *tally.Launch) bool {
	engine, _ := dialect.Named(l.Ready.GetEngine())
	return engine.Salts
}

// cutPrompts finds the prompts that seem to have been cut, for an engine that does so in silence.
func cutPrompts(runs []*tally.Run) (notes noteList) {
	var count int
	var length uint32
	var advice string
	for _, run := range runs {
		engine, _ := dialect.Named(run.Launch.Ready.GetEngine())
		if engine.ContextAdvice == "" {
			continue
		}
		advice = engine.ContextAdvice
		count += run.Symptoms.AtContext
		length = max(length, run.Symptoms.Context)
	}
	notes.addIf(count > 0, finding.PromptCut, "the prompt seems to have been cut to %d tokens in %s; %s",
		length, text.Count(count, "request"), advice)
	return notes
}
