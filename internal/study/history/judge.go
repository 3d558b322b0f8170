package history

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Judge settles a suspect by a fresh experiment, which has a gate on it with a threshold of zero.
//
// It is confirmed if the interval is wholly on its side of zero, and dismissed if the interval leaves out a step as
// large as the scan saw. Anything else leaves it a suspect.
func Judge(c *document.Change, study string, fresh *document.Document) {
	c.Test = &document.ChangeTest{Study: study, Experiment: fresh.ID, Interval: document.Unknown(document.UnitPercent)}
	bisect := c.Bisect
	c.Bisect = ""
	at := slices.IndexFunc(fresh.Gates, func(g *document.Gate) bool { return g.Lane == c.Lane && g.Metric == c.Metric })
	if at < 0 {
		c.Test.Reason = "the experiment has no figure for it"
		return
	}
	gate := fresh.Gates[at]
	c.Test.Interval = gate.Interval
	switch shown := shownBy(gate); {
	case shown != "" && shown == c.Direction:
		c.Status = document.Confirmed
		c.Confirmed = true
		c.Percent = gate.Percent
		c.Test.Explanation = fresh.Diagnosis.Of(gate.Candidate).In(c.Lane)
		c.Open = c.Direction == document.Worse
		if c.Open {
			c.Bisect = bisect
		}
	case shown == document.Worse:
		c.Test.Reason = "the scan saw a gain, and the later candidate is worse"
	case gate.Verdict == document.Invalid || !gate.Low.Known() || isInDoubt(c, fresh):
		c.Test.Reason = gate.Reason
	case leavesOut(gate, c):
		c.Status = document.Dismissed
		c.Open = false
	default:
		c.Test.Reason = "the interval holds both no change and the suspected one"
	}
}

// shownBy says which way a gate with a threshold of zero has shown the candidate to differ, if it has.
func shownBy(gate *document.Gate) string {
	switch {
	case gate.Verdict == document.Regress:
		return document.Worse
	case gate.Verdict == document.Pass && gate.Low*gate.High > 0:
		return document.Better
	}
	return ""
}

// isInDoubt reports whether a confounder keeps the figure from passing, such as blank answers.
func isInDoubt(c *document.Change, fresh *document.Document) bool {
	return slices.ContainsFunc(fresh.Findings, func(f document.Finding) bool {
		return f.Effect == finding.NoPass && !f.IsOfGate() && (f.Lane == "" || f.Lane == c.Lane)
	})
}

// leavesOut reports whether the interval stops short of the suspected step.
func leavesOut(gate *document.Gate, c *document.Change) bool {
	suspected := c.ScanPercent
	if gate.Unit == document.UnitPoints {
		suspected *= c.Earlier.CandidateValue
	} else if gate.Unit != document.UnitPercent {
		suspected = c.Later.CandidateValue - c.Earlier.CandidateValue
	}
	m := metric.Find(c.Metric)
	if rose := (c.Direction == document.Better) == (m.Better == metric.Higher); rose {
		return gate.High < suspected
	}
	return gate.Low > suspected
}

// AddStudy tells a history of a study that was just run on its suspects. Of several, the first gives the id.
func AddStudy(d, done *document.Study) {
	if d.ID == "" {
		d.ID = done.ID
		d.Confirmation = done.Confirmation
		d.Seed = done.Seed
		d.GPUModel = done.GPUModel
		d.Submitter = done.Submitter
		d.Submitted = done.Submitted
	}
	d.Launches += done.Launches
	d.ExpectedLaunches += done.ExpectedLaunches
	d.Experiments = append(d.Experiments, done.Experiments...)
	d.Steps = append(d.Steps, done.Steps...)
	for _, f := range done.Findings {
		if f.Code != finding.Simulated {
			d.Findings = append(d.Findings, f)
		}
	}
}
