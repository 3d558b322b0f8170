package link

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/agent/internal/spool"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// gatherTime lets records gather into batches, so that delivery takes little from the load.
const gatherTime = 250 * time.Millisecond

// Deliver sends a spool file as it grows, and removes it once it is sealed and committed. sealed is closed when the
// last record has been written. If ctx ends first, the file stays for a later agent.
func (l *Link) Deliver(ctx context.Context, file *spool.File, sealed <-chan struct{}) {
	client := pb.NewAgentServiceClient(l.data)
	var cursor uint64
	var batch []*pb.Record
	for reported := ""; ctx.Err() == nil; {
		var err error
		if len(batch) == 0 {
			var done bool
			if batch, done, err = file.After(cursor); done {
				file.Remove()
				return
			}
		}
		if len(batch) > 0 {
			var response *pb.DeliverResponse
			if response, err = client.Deliver(ctx, &pb.DeliverRequest{Batch: &pb.RecordBatch{Key: file.Key, Records: batch}}); err == nil {
				cursor, batch, reported = response.Cursor, nil, ""
			}
		}
		switch _, fromController := status.FromError(err); {
		case err == nil && file.Behind(cursor):
		case err == nil:
			select {
			case <-ctx.Done():
			case <-sealed:
			case <-time.After(gatherTime):
			}
		case !fromController || isFinal(status.Code(err)):
			l.log.Error("records cannot be delivered", "cause", err, "kept_in", file.SetAside())
			select {
			case <-ctx.Done():
			case <-sealed:
			}
			file.Close()
			return
		default:
			if message := status.Convert(err).Message(); message != reported && ctx.Err() == nil {
				l.log.Warn("records wait in the spool", "cause", message)
				reported = message
			}
			pause(ctx, retryPause)
		}
	}
	<-sealed
	file.Close()
}

func isFinal(code codes.Code) bool {
	return code == codes.NotFound || code == codes.PermissionDenied || code == codes.InvalidArgument
}
