package client

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Job is an experiment or a study.
type Job interface {
	proto.Message
	GetId() string
	GetLocalDir() string
	GetVerdict() string
}

// Cancel stops a job. It takes a whole id.
func (c *Client) Cancel(ctx context.Context, id string) error {
	if study.IsID(id) {
		_, err := Call(ctx, c, c.Studies.CancelStudy, &pb.CancelStudyRequest{Id: id})
		return err
	}
	_, err := Call(ctx, c, c.Experiments.Cancel, &pb.CancelRequest{Id: id})
	return err
}

// Resume lets a stopped job go on. It takes a whole id.
func (c *Client) Resume(ctx context.Context, id string) (Job, error) {
	if study.IsID(id) {
		resumed, err := Start(ctx, c, c.Studies.ResumeStudy, &pb.ResumeStudyRequest{Id: id})
		return resumed.GetStudy(), err
	}
	resumed, err := Start(ctx, c, c.Experiments.Resume, &pb.ResumeRequest{Id: id})
	return resumed.GetExperiment(), err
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
	studies, err := collect(ctx, c, c.Studies.ListStudies, &pb.ListStudiesRequest{}, (*pb.ListStudiesResponse).GetStudy)
	isOther := func(e *pb.Experiment) bool { return !experiment.Matches(e, request) }
	all = slices.DeleteFunc(study.ListedWith(all, studies), isOther)
	if request.PageSize > 0 {
		all = all[:min(len(all), int(request.PageSize))]
	}
	return all, cmp.Or(listErr, err)
}
