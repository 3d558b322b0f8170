package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.Retry(ctx, func() error {
		for message, err := range Messages(c.Studies.WatchStudy(ctx, request)) {
			if err != nil {
				return err
			}
			show(message.Status)
		}
		return nil
	})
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

// ListJobs is List with each study in the place of its steps.
func (c *Client) ListJobs(ctx context.Context) ([]*pb.Experiment, error) {
	return c.ListJobsMatching(ctx, &pb.ListRequest{Brief: true})
}

// ListJobsMatching holds studies to the same filters as experiments.
func (c *Client) ListJobsMatching(ctx context.Context, request *pb.ListRequest) ([]*pb.Experiment, error) {
	request = proto.CloneOf(request)
	// Steps must not use up a page. Without one they are fetched, so that those of a lost study are still listed.
	request.WithoutSteps = request.PageSize > 0
	all, listErr := c.ListMatching(ctx, request)
	if listErr != nil && len(all) == 0 {
		return nil, listErr
	}
	studies, err := c.listStudies(ctx)
	isOther := func(e *pb.Experiment) bool { return !experiment.Matches(e, request) }
	all = slices.DeleteFunc(study.ListedWith(all, studies), isOther)
	if request.PageSize > 0 {
		all = all[:min(len(all), int(request.PageSize))]
	}
	return all, cmp.Or(listErr, err)
}

func (c *Client) listStudies(ctx context.Context) (all []*pb.Study, err error) {
	err = c.Retry(ctx, func() error {
		all = nil
		for message, err := range Messages(c.Studies.ListStudies(ctx, &pb.ListStudiesRequest{})) {
			if err != nil {
				return err
			}
			all = append(all, message.Study)
		}
		return nil
	})
	return all, err
}

// Delete removes an experiment or a study, and returns its whole id.
func (c *Client) Delete(ctx context.Context, id string) (string, error) {
	found, err := c.FindStudy(ctx, id)
	if err != nil {
		return "", err
	}
	if found != nil {
		deleted, err := c.Studies.DeleteStudy(ctx, &pb.DeleteStudyRequest{Id: found.Status.Study.Id})
		return deleted.GetId(), err
	}
	deleted, err := c.Fleet.Delete(ctx, &pb.DeleteRequest{Id: id})
	return deleted.GetId(), err
}
