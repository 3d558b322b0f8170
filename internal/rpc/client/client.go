// Package client is what the command line does with a controller, over a connection that may break.
//
// client.go has the retries and the calls about experiments, and studies.go those about studies. jobs.go has the calls
// that take either. submit.go sends a plan with its files, and download.go fetches a bundle.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// patience is how long a controller may be away before a command that is not following an experiment gives up.
	patience      = 10 * time.Second
	retryInterval = 100 * time.Millisecond
)

// Client talks to one controller.
type Client struct {
	Experiments pb.ExperimentServiceClient
	Fleet       pb.FleetServiceClient
	Studies     pb.StudyServiceClient
	// OnBreak, if set, makes calls wait for the controller however long it takes, and is told once for each break.
	OnBreak func(error)
	conn    *grpc.ClientConn
}

// Dial prepares a client. Nothing is sent until the first call.
func Dial(target connect.Target) (*Client, error) {
	conn, err := target.Dial()
	if err != nil {
		return nil, err
	}
	checked := checkedConn{conn: conn, address: target.Address}
	return &Client{
		Experiments: pb.NewExperimentServiceClient(checked),
		Fleet:       pb.NewFleetServiceClient(checked),
		Studies:     pb.NewStudyServiceClient(checked),
		conn:        conn,
	}, nil
}

// Ping fails at once where nothing listens.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := grpc_health_v1.NewHealthClient(c.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// Close ends the connection.
func (c *Client) Close() { c.conn.Close() }

// Retry repeats a call that is safe to repeat, while the controller is out of reach.
func (c *Client) Retry(ctx context.Context, call func() error) error {
	var brokeAt time.Time
	for ; ; time.Sleep(retryInterval) {
		began := time.Now()
		err := call()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if status.Code(err) != codes.Unavailable {
			return err
		}
		// A call that lasted this long had been served, so this is a new break.
		if brokeAt.IsZero() || time.Since(began) > 2*patience {
			brokeAt = time.Now()
			if c.OnBreak != nil {
				c.OnBreak(err)
			}
		}
		if c.OnBreak == nil && time.Since(brokeAt) > patience {
			return err
		}
	}
}

// Call makes a unary call with Retry.
func Call[Request, Response any](
	ctx context.Context,
	c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (response Response, err error) {
	err = c.Retry(ctx, func() (err error) {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}

// Start is Call for one that starts work. If ctx ends while the call is under way, its answer is still awaited: the
// controller may have taken the work, and only with the answer can the caller cancel it.
func Start[Request, Response any](
	ctx context.Context,
	c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (response Response, err error) {
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(patience, giveUp) })
	defer stop()
	err = c.Retry(ctx, func() (err error) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		response, err = method(lasting, request)
		return err
	})
	return response, err
}

// Messages yields what a stream sends, or the error of opening it.
func Messages[M any](stream grpc.ServerStreamingClient[M], err error) iter.Seq2[*M, error] {
	return func(yield func(*M, error) bool) {
		for err == nil {
			var message *M
			message, err = stream.Recv()
			if err == nil && !yield(message, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// streamMethod opens a stream of messages M.
type streamMethod[Request, M any] func(context.Context, Request, ...grpc.CallOption) (
	grpc.ServerStreamingClient[M], error)

// follow visits each message of a stream, which it opens again after a break.
func follow[Request, M any](
	ctx context.Context, c *Client, open streamMethod[Request, M], request Request, visit func(*M),
) error {
	return c.Retry(ctx, func() error {
		for message, err := range Messages(open(ctx, request)) {
			if err != nil {
				return err
			}
			visit(message)
		}
		return nil
	})
}

// collect lists what a stream's messages hold, up to any error. It starts over after a break.
func collect[Request, M, Item any](
	ctx context.Context, c *Client, open streamMethod[Request, M], request Request, itemOf func(*M) Item,
) (all []Item, err error) {
	restart := func(ctx context.Context, request Request, _ ...grpc.CallOption) (grpc.ServerStreamingClient[M], error) {
		all = nil
		return open(ctx, request)
	}
	err = follow(ctx, c, restart, request, func(message *M) { all = append(all, itemOf(message)) })
	return all, err
}

// Status returns how far an experiment has come. Its id is whole.
func (c *Client) Status(ctx context.Context, id string) (*pb.Status, error) {
	response, err := Call(ctx, c, c.Experiments.GetStatus, &pb.GetStatusRequest{Id: id})
	return response.GetStatus(), err
}

// List returns all the experiments, without their earlier runs.
func (c *Client) List(ctx context.Context) ([]*pb.Experiment, error) {
	return c.ListMatching(ctx, &pb.ListRequest{Brief: true})
}

// ListMatching returns experiments, newest first. With the error of a damaged store come those that are whole.
func (c *Client) ListMatching(ctx context.Context, request *pb.ListRequest) ([]*pb.Experiment, error) {
	return collect(ctx, c, c.Experiments.List, request, (*pb.ListResponse).GetExperiment)
}

// Follow shows each status until the experiment stops running, and returns the last.
func (c *Client) Follow(ctx context.Context, request *pb.WatchRequest, show func(*pb.Status)) (*pb.Status, error) {
	var last *pb.Status
	err := follow(ctx, c, c.Experiments.Watch, request, func(m *pb.WatchResponse) {
		last = m.Status
		show(last)
	})
	return last, err
}

// Snapshot returns all that is known of an experiment but its records. It is for running the plan again, and never for
// showing: its submitter gets it with its credentials.
func (c *Client) Snapshot(ctx context.Context, id string) (*pb.Snapshot, error) {
	return c.snapshot(ctx, &pb.ExportRequest{Id: id, ToRun: true})
}

// Analysis returns an experiment's analysis.
func (c *Client) Analysis(ctx context.Context, id string) (*document.Document, error) {
	return c.Report(ctx, &pb.ReportRequest{Id: id})
}

// Report fetches the analysis that the request names.
func (c *Client) Report(ctx context.Context, request *pb.ReportRequest) (d *document.Document, err error) {
	err = c.Retry(ctx, func() error {
		stream, err := c.Experiments.Report(ctx, request)
		if err != nil {
			return err
		}
		d, err = document.Decode(blob.Receive(stream.Recv))
		if _, ofTheCall := status.FromError(err); !ofTheCall {
			return fmt.Errorf("the controller's analysis cannot be read: %w", err)
		}
		return err
	})
	return d, err
}
