package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Submit sends the plan's files that the controller lacks, from dir, and then the plan.
func (c *Client) Submit(ctx context.Context, request *pb.SubmitRequest, dir string) (*pb.Experiment, error) {
	if err := c.sendFiles(ctx, request.Plan, dir); err != nil {
		return nil, err
	}
	response, err := Start(ctx, c, c.Experiments.Submit, request)
	return response.GetExperiment(), err
}

func (c *Client) sendFiles(ctx context.Context, plan *pb.Plan, dir string) error {
	missing, err := c.MissingFiles(ctx, plan.Files)
	if err != nil {
		return err
	}
	for _, file := range missing {
		if err := c.SendFile(ctx, file, dir); err != nil {
			return err
		}
	}
	return nil
}

// MissingFiles returns those that the controller lacks.
func (c *Client) MissingFiles(ctx context.Context, files []*pb.File) ([]*pb.File, error) {
	if len(files) == 0 {
		return nil, nil
	}
	request := &pb.MissingFilesRequest{}
	for _, file := range files {
		request.Sha256 = append(request.Sha256, file.Sha256)
	}
	missing, err := Call(ctx, c, c.Experiments.MissingFiles, request)
	isThere := func(file *pb.File) bool { return !slices.Contains(missing.GetSha256(), file.Sha256) }
	return slices.DeleteFunc(slices.Clone(files), isThere), err
}

// SendFile uploads one of a plan's files, whose path is relative to dir.
func (c *Client) SendFile(ctx context.Context, file *pb.File, dir string) error {
	if err := c.Retry(ctx, func() error { return c.upload(ctx, file, dir) }); err != nil {
		return fmt.Errorf("sending %s: %w", file.Source, err)
	}
	return nil
}

func (c *Client) upload(ctx context.Context, file *pb.File, dir string) error {
	content, err := os.Open(workdir.Resolve(dir, file.Source))
	if err != nil {
		return err
	}
	defer content.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Experiments.Upload(ctx)
	if err != nil {
		return err
	}
	err = stream.Send(&pb.UploadRequest{Sha256: file.Sha256, Size: file.Size})
	if err == nil {
		send := func(piece []byte) error { return stream.Send(&pb.UploadRequest{Data: piece}) }
		_, err = io.Copy(blob.Sender(send), content)
	}
	// A stream that the controller has ended gives io.EOF to its sender, and the cause to its receiver.
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}
