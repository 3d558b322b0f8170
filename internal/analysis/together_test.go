package analysis

import (
	"iter"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const together = "\nlaunch: together\n"

func TestOnlyACandidateThatSpinsMoreThanTheBaselineCannotPass(t *testing.T) {
	s := schedule(t, 1, 2, gate+together+"blocks: 2", "requests: 2")
	for name, c := range map[string]struct {
		coresByArm []float64
		verdict    document.Verdict
		effect     finding.Effect
	}{
		"neither":       {[]float64{0.01, 0.05}, document.Pass, ""},
		"the candidate": {[]float64{0.01, 1}, document.Inconclusive, finding.NoPass},
		"the baseline":  {[]float64{1, 0.01}, document.Pass, finding.Note},
		"both":          {[]float64{1, 1}, document.Pass, finding.Note},
	} {
		d := model{schedule: s, fill: func(place, *pb.Row) {}, around: func(at place) []*pb.Record {
			stop := &pb.Stop{IdleUs: 1e6, IdleCpuUs: int64(1e6 * c.coresByArm[at.arm])}
			return []*pb.Record{{Body: &pb.Record_Stop{Stop: stop}}}
		}}.analyze(t)
		Equal(t, name, d.Verdict, c.verdict)
		Equal(t, name+": finding", effectsByCode(d)[finding.IdleServerBusy], c.effect)
	}
}

func TestArmsThatWereUpUnderOneAnothersSetupCannotPass(t *testing.T) {
	for keys, want := range map[string]document.Verdict{
		"\n":                                  document.Pass,
		together:                              document.Inconclusive,
		together + "accept: [shared_setup]\n": document.Pass,
	} {
		s := schedule(t, 1, 2, gate+keys+"blocks: 2", "requests: 2")
		s.Arms[1].Setup = []string{"limit"}
		Equal(t, keys, model{schedule: s, fill: func(place, *pb.Row) {}}.analyze(t).Verdict, want)
	}
}

func TestACompanionsTurnIsNoEvidenceAgainstAnInterruptedArm(t *testing.T) {
	s := schedule(t, 1, 2, gate+together+"blocks: 2", "requests: 2")
	m := model{schedule: s, fill: func(place, *pb.Row) {}}
	lost := &pb.Attempt{Key: &pb.AttemptKey{Block: 1, Attempt: 7}, State: experiment.AttemptLost}
	first, second := s.Blocks[0].Incarnations[0].Name, s.Blocks[0].Incarnations[1].Name
	launch := func(name string) *pb.Record {
		return &pb.Record{Incarnation: name, Body: &pb.Record_Launch{Launch: &pb.Launch{}}}
	}
	row := func(name string, startUs int64, ok bool) *pb.Record {
		row := &pb.Row{Lane: "l0", Phase: "measured", StartUs: startUs, Ok: ok, Cause: pb.Cause_CAUSE_CONNECTION}
		return &pb.Record{Incarnation: name, Body: &pb.Record_Row{Row: row}}
	}
	for answerer, want := range map[string]document.Verdict{second: document.Pass, first: document.Invalid} {
		snapshot := m.snapshot()
		snapshot.Attempts = append(snapshot.Attempts, lost)
		interrupted := []*pb.Record{
			launch(first), launch(second), row(first, 0, false), row(second, 0, true), row(answerer, 1, true),
		}
		d, err := Analyze(snapshot, func(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
			if attempt != lost {
				return m.records(attempt)
			}
			return func(yield func(*pb.Record, error) bool) {
				for _, record := range interrupted {
					yield(record, nil)
				}
			}
		})
		Must(t, err)
		Equal(t, "a later answer of "+answerer, d.Verdict, want)
	}
}
