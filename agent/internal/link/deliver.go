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
// last record has been written. If ctx ends first, the file stays for a later agent, and Deliver returns how many of
// its records were not acknowledged.
func (l *Link) Deliver(ctx context.Context, file *spool.File, sealed <-chan struct{}) (left uint64) {
	d := &delivery{client: pb.NewAgentServiceClient(l.data), file: file}
	var reported string
	for ctx.Err() == nil {
		done, err := d.step(ctx)
		switch {
		case done:
			file.Remove()
			return 0
		case err == nil:
			reported = ""
			if !file.Behind(d.cursor) {
				gather(ctx, sealed)
			}
		case isFinal(err):
			l.log.Error("records cannot be delivered", "cause", err, "kept_in", file.SetAside())
			<-sealed
			file.Close()
			return 0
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
	return file.CountAfter(d.cursor)
}

// delivery is one file on its way.
type delivery struct {
	client pb.AgentServiceClient
	file   *spool.File
	// cursor is the last record that the controller has committed.
	cursor uint64
	// unsent has been read, and is kept until the controller takes it.
	unsent []*pb.Record
}

// step sends the next batch, if there is one. It is done when none will come.
func (d *delivery) step(ctx context.Context) (done bool, err error) {
	if len(d.unsent) == 0 {
		d.unsent, done, err = d.file.After(d.cursor)
		if done || len(d.unsent) == 0 {
			return done, err
		}
	}
	batch := &pb.RecordBatch{Key: d.file.Key, Records: d.unsent}
	response, err := d.client.Deliver(ctx, &pb.DeliverRequest{Batch: batch})
	if err != nil {
		return false, err
	}
	d.cursor = response.Cursor
	d.unsent = nil
	return false, nil
}

func gather(ctx context.Context, sealed <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-sealed:
	case <-time.After(gatherTime):
	}
}

// isFinal reports whether trying again cannot help: the file is unreadable, or the controller will never take it.
func isFinal(err error) bool {
	refusal, fromController := status.FromError(err)
	code := refusal.Code()
	return !fromController || code == codes.NotFound || code == codes.PermissionDenied || code == codes.InvalidArgument
}
