package document

import (
	"path"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
)

// Finding is the failure as one about its arm.
func (f Failure) Finding() Finding {
	detail := Detail{Incarnation: f.Incarnation, Process: f.Process, LogTail: f.LogTail}
	if f.Incarnation != "" {
		detail.Block = f.Block
	}
	return Finding{Code: finding.LaunchFailed, Effect: finding.Invalid, Arm: f.Arm, Message: f.Message, Detail: detail}
}

// LastWords puts the end of a crashed program's output on one line. It takes two, since a hint often follows the error.
func (d Detail) LastWords() string {
	lines := strings.FieldsFunc(strings.TrimSpace(d.LogTail), func(r rune) bool { return r == '\n' })
	lines = lines[max(0, len(lines)-2):]
	for i, line := range lines {
		lines[i] = text.Clip(line, 150)
	}
	return strings.Join(lines, " | ")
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

// LogName selects the log that tells of a failure, for `orchestrator logs`. It is empty where no launch is named.
func (d Detail) LogName() string { return path.Join(d.Incarnation, d.Process) }
