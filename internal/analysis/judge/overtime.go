package judge

import (
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// lostOvertime holds for a server that shed the load of the lanes alongside once that was no longer measured. Their own
// figures do not show it, and this lane had the server to itself.
func lostOvertime(x *examination) confounder {
	ofBaseline, own := overtimeFailures(x.BaselineRuns()), overtimeFailures(x.Runs)
	if x.Absolute || own.Count == 0 || ofBaseline.Of == 0 {
		return confounder{}
	}
	if own.Value()-ofBaseline.Value() <= materialLoss || stats.FisherP(ofBaseline, own) >= lossAlpha {
		return confounder{}
	}
	return newConfounder(finding.LostRequests, blocksFigure,
		"%s lost %.0f of the %.0f unmeasured requests that kept up the load alongside, and the baseline %.0f of %.0f",
		x.Name(), own.Count, own.Of, ofBaseline.Count, ofBaseline.Of)
}

func overtimeFailures(runs []*tally.Run) (failed stats.Share) {
	for _, run := range runs {
		for phase := range run.MeasuredPhases() {
			failed.Add(stats.Share{
				Count: float64(phase.End.GetOvertimeFailures()), Of: float64(phase.End.GetOvertimeRequests()),
			})
		}
	}
	return failed
}
