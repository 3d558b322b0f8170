package report

import (
	"fmt"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// basis says what the result rests on.
func (r result) basis() string {
	basis := fmt.Sprintf("Experiment %s (%s): %s", r.Name, r.ID, r.standing())
	if launches := r.launchesOfAnArm(); launches > 0 {
		basis += ", from " + text.Count(launches, "server launch")
		if len(r.Arms) > 1 {
			basis += " of each arm in " + r.blocksInWords()
		}
	}
	if r.Blocks.Stopped == document.GaveUp {
		basis += "; it stopped early, since the remaining blocks were unlikely to decide it"
	}
	if r.Blocks.Stopped == document.CannotPass {
		basis += "; it stopped early, since no further block could make it pass"
	}
	if p := r.Precision; p != nil && p.Reached {
		basis += fmt.Sprintf("; it reached the target precision of ±%g%% (widest confidence interval: ±%.2g%%)",
			p.Target, p.Widest)
	}
	return basis + "."
}

// standing says "verdict" only where the decision has not said that there is none.
func (r result) standing() string {
	switch {
	case r.Verdict == document.Invalid:
		return string(r.Verdict)
	case !r.Finished() || r.Verdict == document.None:
		return r.State
	}
	return "verdict " + string(r.Verdict)
}

func (r result) blocksInWords() string {
	round := "ABBA round"
	if len(r.Arms) > 2 {
		round = "mirrored round"
	}
	if r.Blocks.Analyzed == 1 {
		return "1 block (" + round + ")"
	}
	return fmt.Sprint(r.Blocks.Analyzed, " blocks (", round, "s)")
}

// launchesOfAnArm counts the measured ones of the baseline. A candidate has as many, unless it failed.
func (r result) launchesOfAnArm() (count int) {
	for _, l := range r.Provenance.Incarnations {
		if l.Arm == "A" && !l.Discarded && len(r.Failures) == 0 {
			count++
		}
	}
	return count
}
