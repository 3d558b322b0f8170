package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// SubmitStudy sends the plan's files that the controller lacks, from dir, and then the study.
func (c *Client) SubmitStudy(ctx context.Context, request *pb.SubmitStudyRequest, dir string) (*pb.Study, error) {
	if err := c.sendFiles(ctx, request.Spec.Plan, dir); err != nil {
		return nil, err
	}
	response, err := Start(ctx, c, c.Studies.SubmitStudy, request)
	return response.GetStudy(), err
}

// FindStudy returns nil if the id is an experiment's, as "latest" may be.
func (c *Client) FindStudy(ctx context.Context, id string) (*pb.GetStudyResponse, error) {
	if id != "latest" && !study.IsID(id) {
		return nil, nil
	}
	found, err := Call(ctx, c, c.Studies.GetStudy, &pb.GetStudyRequest{Id: id})
	if status.Code(err) == codes.NotFound && id == "latest" {
		return nil, nil
	}
	return found, err
}

// FollowStudy shows each status until the study stops running.
func (c *Client) FollowStudy(ctx context.Context, request *pb.WatchStudyRequest, show func(*pb.StudyStatus)) error {
	return follow(ctx, c, c.Studies.WatchStudy, request, func(m *pb.WatchStudyResponse) { show(m.Status) })
}

// StudyReport returns a study's document.
func (c *Client) StudyReport(ctx context.Context, id string) (d *document.Study, err error) {
	var source []byte
	if err := c.Retry(ctx, func() error {
		stream, err := c.Studies.ReportStudy(ctx, &pb.ReportStudyRequest{Id: id})
		if err != nil {
			return err
		}
		source, err = io.ReadAll(blob.Receive(stream.Recv))
		return err
	}); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(source, &d); err != nil {
		return nil, fmt.Errorf("the controller's report cannot be read: %w", err)
	}
	return d, nil
}
