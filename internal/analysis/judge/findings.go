package judge

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// found is a finding, with what the judgement needs to know of it.
type found struct {
	document.Finding
	// ofHost is set where one arm's finding tells against every candidate.
	ofHost bool
	// mayLift is set for what later blocks could still put right.
	mayLift bool
}

// concerns reports whether the finding bears on a candidate. The baseline's bear on all.
func (f found) concerns(candidate uint32) bool {
	return f.ofHost || f.Arm == "" || f.Arm == experiment.Letter(0) || f.Arm == experiment.Letter(candidate)
}

// newFinding returns a finding of the gravest effect that its code has.
func newFinding(code finding.Code, format string, args ...any) found {
	effect := finding.Note
	if kind, known := finding.Lookup(code); known {
		effect = kind.Effect
	}
	return found{Finding: document.Finding{Code: code, Effect: effect, Message: fmt.Sprintf(format, args...)}}
}

func (f found) in(lane *tally.Lane) found {
	f.Lane = lane.Name
	return f
}

func (f found) of(arm uint32) found {
	f.Arm = experiment.Letter(arm)
	return f
}

func (f found) on(m *metric.Metric) found {
	f.Detail.Metric = m.Name
	return f
}

func (f found) during(l *tally.Launch) found {
	f.Detail.Incarnation = l.Name
	f.Detail.Block = l.Block.Number
	return f.of(l.Arm)
}

func (f found) as(effect finding.Effect) found {
	f.Effect = effect
	return f
}

// findings is all that has been found so far, each thing once.
type findings struct {
	accept []*pb.Acceptance
	list   []found
	seen   map[document.Finding]bool
}

func (fs *findings) accepts(code finding.Code, lane, metricName string) bool {
	return finding.Accepted(fs.accept, code, lane, metricName)
}

// add keeps a finding, as a note if the plan accepts it.
func (fs *findings) add(f found) {
	if f.Effect != finding.Note && fs.accepts(f.Code, f.Lane, f.Detail.Metric) {
		f.Effect = finding.Note
		f.Detail.Accepted = true
	}
	if fs.seen == nil {
		fs.seen = map[document.Finding]bool{}
	}
	if !fs.seen[f.Finding] {
		fs.seen[f.Finding] = true
		fs.list = append(fs.list, f)
	}
}

// against returns the findings that have at least some effect on a candidate.
func (fs *findings) against(candidate uint32, effect finding.Effect) (matching []found) {
	for _, f := range fs.list {
		if f.Effect.AtLeast(effect) && f.concerns(candidate) {
			matching = append(matching, f)
		}
	}
	return matching
}

// has reports whether a finding of the same code, lane and arm has been made, and was as grave before any accept.
func (fs *findings) has(like found) bool {
	return slices.ContainsFunc(fs.list, func(f found) bool {
		sameThing := f.Code == like.Code && f.Lane == like.Lane && f.Arm == like.Arm
		return sameThing && (f.Effect.AtLeast(like.Effect) || f.Detail.Accepted)
	})
}

func (fs *findings) documents() []document.Finding {
	documents := make([]document.Finding, len(fs.list))
	for i, f := range fs.list {
		documents[i] = f.Finding
	}
	return documents
}
