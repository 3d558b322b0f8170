// Package remote presents a plugin at the far end of a gRPC connection as a Workload.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/plugins"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

type workload struct {
	client  workloadpb.WorkloadServiceClient
	timeout time.Duration
}

// New returns the workload that conn serves. A call fails when the plugin stays silent for timeout.
func New(conn grpc.ClientConnInterface, timeout time.Duration) plugins.Workload {
	return &workload{client: workloadpb.NewWorkloadServiceClient(conn), timeout: timeout}
}

// TimedOut is the error of a plugin that stayed silent. It matches context.DeadlineExceeded.
type TimedOut string

func (t TimedOut) Error() string { return string(t) }

func (TimedOut) Unwrap() error { return context.DeadlineExceeded }

// watch returns a context that ends when the timer fires.
func (w *workload) watch(ctx context.Context) (context.Context, *time.Timer, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(w.timeout, func() {
		cancel(TimedOut(fmt.Sprintf("no answer for %s; raise workload.timeout if it needs longer", w.timeout)))
	})
	return ctx, timer, func() { timer.Stop(); cancel(nil) }
}

func explain(ctx context.Context, method string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", method, context.Cause(ctx))
	}
	return fmt.Errorf("%s: %s", method, status.Convert(err).Message())
}

func call[Request, Response any](
	ctx context.Context, w *workload, name string,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	ctx, _, stop := w.watch(ctx)
	defer stop()
	response, err := method(ctx, request, grpc.MaxCallRecvMsgSize(plugins.MaxMessageBytes))
	return response, explain(ctx, name, err)
}

func (w *workload) Describe(ctx context.Context) (*plugins.Description, error) {
	response, err := call(ctx, w, "Describe", w.client.Describe, &workloadpb.DescribeRequest{})
	return response.GetDescription(), err
}

func (w *workload) Validate(ctx context.Context, settings string) (*plugins.Shape, error) {
	response, err := call(ctx, w, "Validate", w.client.Validate, &workloadpb.ValidateRequest{SettingsJson: settings})
	return response.GetShape(), err
}

func (w *workload) Check(ctx context.Context, settings string, exchange *plugins.Exchange) (*plugins.Grade, error) {
	response, err := call(ctx, w, "Check", w.client.Check, &workloadpb.CheckRequest{SettingsJson: settings, Exchange: exchange})
	return response.GetGrade(), err
}

func (w *workload) Next(ctx context.Context, settings string, exchange *plugins.Exchange) (*plugins.Request, error) {
	response, err := call(ctx, w, "Next", w.client.Next, &workloadpb.NextRequest{SettingsJson: settings, Exchange: exchange})
	return response.GetRequest(), err
}

func (w *workload) Cases(ctx context.Context, settings string, draw *plugins.Draw) error {
	ctx, silence, stop := w.watch(ctx)
	defer stop()
	stream, err := w.client.Cases(ctx, grpc.MaxCallRecvMsgSize(plugins.MaxMessageBytes))
	if err != nil {
		return explain(ctx, "Cases", err)
	}
	outgoing := &workloadpb.CasesRequest{SettingsJson: settings, Draw: &workloadpb.Draw{Seed: draw.Seed, Count: uint32(draw.Count)}}
	for {
		if outgoing != nil {
			// A failed send is explained by the receive.
			_ = stream.Send(outgoing)
		}
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explain(ctx, "Cases", err)
		}
		silence.Stop()
		if outgoing, err = handle(ctx, draw, message); err != nil {
			return err
		}
		silence.Reset(w.timeout)
	}
}

// handle takes a case, or answers a question.
func handle(ctx context.Context, draw *plugins.Draw, message *workloadpb.CasesResponse) (*workloadpb.CasesRequest, error) {
	reply := &workloadpb.TokenizerReply{}
	var err error
	switch ask := message.GetQuestion().GetAsk().(type) {
	case *workloadpb.TokenizerQuestion_Tokenize:
		reply.Ids, err = draw.Tokenizer.Tokenize(ctx, ask.Tokenize)
	case *workloadpb.TokenizerQuestion_Detokenize:
		reply.Text, err = draw.Tokenizer.Detokenize(ctx, ask.Detokenize.GetIds())
		reply.Text = strings.ToValidUTF8(reply.Text, "\uFFFD")
	case *workloadpb.TokenizerQuestion_Count:
		var count int
		count, err = draw.Tokenizer.Count(ctx, ask.Count)
		reply.Count = uint32(count)
	default:
		return nil, draw.Emit(message.GetCase())
	}
	if errors.Is(err, plugins.ErrNoTokenizer) {
		reply.Unavailable, err = true, nil
	}
	return &workloadpb.CasesRequest{Reply: reply}, err
}
