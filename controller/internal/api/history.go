package api

import (
	"encoding/json"

	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s studyService) History(r *pb.HistoryRequest, stream pb.StudyService_HistoryServer) error {
	d, err := s.Studies.History(r)
	if err != nil {
		return err
	}
	send := func(piece []byte) error { return stream.Send(&pb.HistoryResponse{Data: piece}) }
	return json.NewEncoder(blob.Sender(send)).Encode(d)
}
