package dashboard

import (
	"errors"
	"io"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// writeBundle writes what `export --format bundle` does.
func (d dashboard) writeBundle(to io.Writer, snapshot *pb.Snapshot) (err error) {
	draft, err := bundle.NewDraft(snapshot)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, draft.Close()) }()
	for _, attempt := range snapshot.Attempts {
		if err := d.addAttempt(draft, attempt); err != nil {
			return err
		}
	}
	return draft.Pack(to)
}

func (d dashboard) addAttempt(draft *bundle.Draft, attempt *pb.Attempt) error {
	key := attempt.Key
	for records, err := range d.Store.Pages(attempt) {
		if err != nil {
			return err
		}
		if err := draft.AddRecords(&pb.RecordBatch{Key: key, Records: records}); err != nil {
			return err
		}
	}
	for _, name := range experiment.LogNames(draft.Snapshot.Schedule, attempt) {
		addPiece := func(piece []byte) error {
			return draft.AddLog(&pb.LogsResponse{
				Block: key.Block, Attempt: key.Attempt, Incarnation: name, Data: piece,
			})
		}
		if err := d.copyLog(blob.Sender(addPiece), key, name); err != nil {
			return err
		}
	}
	for _, name := range experiment.LaunchNames(draft.Snapshot.Schedule, attempt) {
		if err := d.Store.VisitArtifacts(key, name, draft.AddArtifact); err != nil {
			return err
		}
	}
	return nil
}
