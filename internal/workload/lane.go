package workload

import (
	"errors"
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxNotes     = 20
	maxNoteBytes = 1000
)

// CheckLane says why a lane cannot send a workload of this shape, so that nothing is launched in vain.
func CheckLane(lane *pb.Lane, shape *plugins.Shape) error {
	takesOnlyText := lane.GetEndpoint() == pb.Endpoint_ENDPOINT_COMPLETIONS ||
		lane.GetEndpoint() == pb.Endpoint_ENDPOINT_EMBEDDINGS
	if shape.GetNeedsChat() && takesOnlyText {
		return errors.New("the workload has images or other media, which only endpoint: chat takes; " +
			"messages and responses take images too")
	}
	if shape.GetNeedsAnswers() && lane.GetEndpoint() == pb.Endpoint_ENDPOINT_EMBEDDINGS {
		return errors.New("the workload checks or continues answers, and endpoint: embeddings gives none")
	}
	const gibibyte = 1 << 30
	for _, phase := range lane.GetPhases() {
		count := Distinct(lane, phase, shape)
		bytes := float64(count) * float64(shape.GetCaseBytes())
		if bytes > cases.MaxPhaseBytes {
			return fmt.Errorf("%s would take about %.2f GiB, past the limit of %d GiB for the cases of one phase; "+
				"ask for at most %d requests, or for shorter prompts", text.Count(count, "case"), bytes/gibibyte,
				cases.MaxPhaseBytes/gibibyte, cases.MaxPhaseBytes/shape.GetCaseBytes())
		}
	}
	return nil
}

// Notices returns a workload's notes as findings.
func Notices(shape *plugins.Shape) []*pb.Notice {
	notes := shape.GetNotes()
	var notices []*pb.Notice
	for _, note := range notes[:min(len(notes), maxNotes)] {
		code := finding.WorkloadNote
		switch note.GetKind() {
		case plugins.NoteSkipped:
			code = finding.RecordsSkipped
		case plugins.NoteLeftOut:
			code = finding.FieldLeftOut
		}
		notices = append(notices, code.Notice(text.Clip(note.GetMessage(), maxNoteBytes)))
	}
	if more := len(notes) - maxNotes; more > 0 {
		notices = append(notices, finding.WorkloadNote.Notice("the workload has "+text.Count(more, "more note")))
	}
	return notices
}
