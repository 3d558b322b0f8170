package store

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// LiveReader is for a caller that reads the live experiments again and again. It decodes only the attempts whose bytes
// have changed since its last read, so the attempts that it returns are shared and must not be changed.
type LiveReader struct {
	byContent map[string]decodedAttempt
}

type decodedAttempt struct {
	content string
	attempt *pb.Attempt
}

// Read returns their snapshots, with the schedules that agents run.
func (r *LiveReader) Read(tx *Tx) []*pb.Snapshot {
	var snapshots []*pb.Snapshot
	byContent := make(map[string]decodedAttempt, len(r.byContent))
	for _, e := range tx.Live() {
		snapshot := &pb.Snapshot{Experiment: e, Schedule: tx.ScheduleToRun(e)}
		for _, found := range tx.scan(attempts, e.Id+"/") {
			decoded, known := r.byContent[string(found.content)]
			if !known {
				decoded = decodedAttempt{string(found.content), decode[pb.Attempt](tx, attempts, found.content)}
			}
			byContent[decoded.content] = decoded
			snapshot.Attempts = append(snapshot.Attempts, decoded.attempt)
		}
		snapshots = append(snapshots, snapshot)
	}
	r.byContent = byContent
	return snapshots
}
