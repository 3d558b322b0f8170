package history

import (
	"bytes"
	"encoding/json"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestASummaryKeepsTheConfounderOfAFigure(t *testing.T) {
	for _, slowdowns := range [][]float64{{1}, {1, 0.5}} {
		blankInLastArm := func(arm uint32, row *pb.Row) {
			if int(arm) == len(slowdowns)-1 {
				row.FirstTextUs = nil
				row.ChunkBytes = make([]uint32, len(row.GapsUs)+1)
			}
		}
		saved := resultstest.Experiment{Slowdowns: slowdowns, Change: blankInLastArm}.Bundle(t)
		d, err := analysis.Analyze(saved.Snapshot, saved.Records)
		Must(t, err)
		Says(t, document.Lines(d.Findings), "gave empty or blank answers")
		encoded, err := json.Marshal(d)
		Must(t, err)
		summary := Summarize(saved.Snapshot, bytes.NewReader(encoded))
		Equal(t, "the doubt", summary.Lanes[0].Figures[0].Doubt, "blank_answers")
	}
}

func TestASummaryOfARealAnalysis(t *testing.T) {
	saved := resultstest.Experiment{Slowdowns: []float64{1, 1.25}}.Bundle(t)
	d, err := analysis.Analyze(saved.Snapshot, saved.Records)
	Must(t, err)
	encoded, err := json.Marshal(d)
	Must(t, err)
	after := func(change func(*pb.Schedule)) *pb.Summary {
		stored := proto.CloneOf(saved.Snapshot)
		change(stored.Schedule)
		return Summarize(stored, bytes.NewReader(encoded))
	}
	plain := after(func(*pb.Schedule) {})
	Near(t, "the primary figure", plain.Lanes[0].Figures[0].Percent, 25, 0.01)

	for what, c := range map[string]struct {
		change     func(*pb.Schedule)
		sameSeries bool
	}{
		"another candidate":  {func(s *pb.Schedule) { s.Arms[1].Command[0] = "other" }, true},
		"a renamed baseline": {func(s *pb.Schedule) { s.Arms[0].Name = "other" }, true},
		"another baseline":   {func(s *pb.Schedule) { s.Arms[0].Command[0] = "other" }, false},
		"another load":       {func(s *pb.Schedule) { s.Lanes[0].Concurrency = 8 }, false},
	} {
		changed := after(c.change)
		same := changed.BaselineKey == plain.BaselineKey && changed.Lanes[0].LoadKey == plain.Lanes[0].LoadKey
		Equal(t, what, same, c.sameSeries)
	}
	Equal(t, "a part", after(func(s *pb.Schedule) { s.Part = true }).Omission, part)
}

func TestACauseHasTheErrorBeforeAHint(t *testing.T) {
	crash := document.Failure{Message: "it exited", LogTail: "loading\nno such flag\n\nSee --help\n"}
	Equal(t, "the cause", describeCause(crash.Finding()), "it exited; its output ends: no such flag | See --help")
}
