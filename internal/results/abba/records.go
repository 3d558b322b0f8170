package abba

import (
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// records makes what an agent would have written of the incarnation.
func (i *incarnation) records(spec *pb.Lane, primaryField string) ([]*pb.Record, error) {
	rowsByPhase := map[string][]*pb.Row{}
	for at, fields := range i.Rows {
		converted, err := convertRow(fields, spec, primaryField)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", at+1, err)
		}
		rowsByPhase[converted.Phase] = append(rowsByPhase[converted.Phase], converted)
	}
	var records []*pb.Record
	for _, p := range i.Phases {
		records = append(records, p.records(spec.Name, rowsByPhase[p.Name])...)
	}
	stop := &pb.Stop{}
	for _, issue := range i.Issues {
		addNotice(stop, finding.FileIssue, "the file notes an issue: "+text.Clip(string(issue), 300))
	}
	records = append(records, &pb.Record{Body: &pb.Record_Stop{Stop: stop}})
	for _, record := range records {
		record.Incarnation = i.Name
	}
	return records, nil
}

func addNotice(stop *pb.Stop, code finding.Code, message string) {
	stop.Notices = append(stop.Notices, code.Notice(message))
}

func (p phase) records(lane string, listed []*pb.Row) []*pb.Record {
	rows := p.withUnlisted(listed, lane)
	cases := max(p.Expected, p.SummaryExpected)
	started := len(rows) + p.Missing
	if len(rows) > cases {
		// The analysis then finds rows that it cannot account for.
		started = cases
	}
	start := &pb.PhaseStart{Lane: lane, Phase: p.Name, Cases: uint32(cases)}
	records := []*pb.Record{{Body: &pb.Record_PhaseStart{PhaseStart: start}}}
	for _, r := range rows {
		records = append(records, &pb.Record{Body: &pb.Record_Row{Row: r}})
	}
	end := &pb.PhaseEnd{Lane: lane, Phase: p.Name, Started: uint32(started)}
	return append(records, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
}

// withUnlisted adds rows for the requests that the file only counts: failures, and all that were not measured.
func (p phase) withUnlisted(rows []*pb.Row, lane string) []*pb.Row {
	completed := p.Completed
	if p.isMeasured() {
		completed = 0
	}
	failed := p.Failed
	for _, r := range rows {
		if !r.Ok {
			failed--
		}
	}
	for n := range completed + max(0, failed) {
		r := &pb.Row{Lane: lane, Phase: p.Name, CaseId: fmt.Sprintf("(unlisted %d)", n+1), Turn: 1, Ok: n < completed}
		if !r.Ok {
			r.Error = "the file counts a failure that it has no row of"
		}
		rows = append(rows, r)
	}
	return rows
}
