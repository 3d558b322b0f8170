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

// watchdog ends a call's context once the plugin has been silent for too long.
type watchdog struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

func (w *workload) watch(ctx context.Context) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(w.timeout, func() {
		cancel(TimedOut(fmt.Sprintf("no answer for %s; raise workload.timeout if it needs longer", w.timeout)))
	})
	return ctx, &watchdog{timeout: w.timeout, timer: timer, cancel: cancel}
}

func (d *watchdog) pause()   { d.timer.Stop() }
func (d *watchdog) restart() { d.timer.Reset(d.timeout) }

func (d *watchdog) endCall() {
	d.timer.Stop()
	d.cancel(nil)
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
	ctx, watchdog := w.watch(ctx)
	defer watchdog.endCall()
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
	request := &workloadpb.CheckRequest{SettingsJson: settings, Exchange: exchange}
	response, err := call(ctx, w, "Check", w.client.Check, request)
	return response.GetGrade(), err
}

func (w *workload) Next(ctx context.Context, settings string, exchange *plugins.Exchange) (*plugins.Request, error) {
	request := &workloadpb.NextRequest{SettingsJson: settings, Exchange: exchange}
	response, err := call(ctx, w, "Next", w.client.Next, request)
	return response.GetRequest(), err
}

func (w *workload) Cases(ctx context.Context, settings string, draw *plugins.Draw) error {
	ctx, watchdog := w.watch(ctx)
	defer watchdog.endCall()
	stream, err := w.client.Cases(ctx, grpc.MaxCallRecvMsgSize(plugins.MaxMessageBytes))
	if err != nil {
		return explain(ctx, "Cases", err)
	}
	// A failed send is explained by the next receive.
	_ = stream.Send(&workloadpb.CasesRequest{
		SettingsJson: settings,
		Draw:         &workloadpb.Draw{Seed: draw.Seed, Count: uint32(draw.Count)},
	})
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return explain(ctx, "Cases", err)
		}
		// The time that the host or the tokenizer takes is not the plugin's.
		watchdog.pause()
		var reply *workloadpb.TokenizerReply
		if question := message.GetQuestion(); question.GetAsk() != nil {
			reply, err = answer(ctx, draw.Tokenizer, question)
		} else {
			err = draw.Emit(message.GetCase())
		}
		if err != nil {
			return err
		}
		watchdog.restart()
		if reply != nil {
			_ = stream.Send(&workloadpb.CasesRequest{Reply: reply})
		}
	}
}

func answer(
	ctx context.Context, tokenizer plugins.Tokenizer, question *workloadpb.TokenizerQuestion,
) (*workloadpb.TokenizerReply, error) {
	reply := &workloadpb.TokenizerReply{}
	var err error
	switch ask := question.GetAsk().(type) {
	case *workloadpb.TokenizerQuestion_Tokenize:
		reply.Ids, err = tokenizer.Tokenize(ctx, ask.Tokenize)
	case *workloadpb.TokenizerQuestion_Detokenize:
		reply.Text, err = tokenizer.Detokenize(ctx, ask.Detokenize.GetIds())
		reply.Text = strings.ToValidUTF8(reply.Text, "\uFFFD")
	case *workloadpb.TokenizerQuestion_Count:
		var count int
		count, err = tokenizer.Count(ctx, ask.Count)
		reply.Count = uint32(count)
	}
	if errors.Is(err, plugins.ErrNoTokenizer) {
		return &workloadpb.TokenizerReply{Unavailable: true}, nil
	}
	return reply, err
}
