package document

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
)

// Finding is the failure as one about its arm.
func (f Failure) Finding() Finding {
	detail := Detail{Incarnation: f.Incarnation, LogTail: f.LogTail}
	if f.Incarnation != "" {
		detail.Block = f.Block
	}
	return Finding{Code: finding.LaunchFailed, Effect: finding.Invalid, Arm: f.Arm, Message: f.Message, Detail: detail}
}

// CauseOfInvalid returns what made the experiment invalid, if anything did. A crash comes before the requests that it
// left missing, which may be another arm's.
func (d *Document) CauseOfInvalid() (Finding, bool) {
	if len(d.Failures) > 0 {
		return d.Failures[0].Finding(), true
	}
	at := slices.IndexFunc(d.Findings, func(f Finding) bool { return f.Effect == finding.Invalid })
	if at < 0 {
		return Finding{}, false
	}
	return d.Findings[at], true
}
