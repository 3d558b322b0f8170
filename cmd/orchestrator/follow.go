package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	cancelTimeout = 10 * time.Second
	// strandedTimeout is how long local agents get to come into service. No others will come.
	strandedTimeout = 15 * time.Second
)

func (s *session) waitOutBreaks() {
	s.OnBreak = func(error) {
		// An embedded controller only changes hands.
		if s.embedded == nil {
			fmt.Fprintln(s.progress,
				"lost the connection to the controller; the experiment goes on, and so does this command")
		}
	}
}

// followOrCancel shows an experiment until it ends, and returns its last status.
func (s *session) followOrCancel(ctx context.Context, id string, agents *embedded.Agents) (last *pb.Status, err error) {
	err = s.attend(ctx, id, agents, func(noteWait func(waiter)) (err error) {
		last, err = s.Follow(ctx, &pb.WatchRequest{Id: id, Owner: agents != nil}, func(status *pb.Status) {
			s.progress.Show(status)
			noteWait(status)
		})
		return err
	})
	return last, err
}

// waiter is the status of an experiment or of a study.
type waiter interface {
	GetStranded() bool
	GetWaiting() []string
}

// attend runs the local agents of an experiment or a study, if it has any, until follow returns. If ctx ends first, it
// cancels the work, which is an error unless the user asked for it.
func (s *session) attend(
	ctx context.Context, id string, agents *embedded.Agents, follow func(noteWait func(waiter)) error,
) error {
	noteWait := func(waiter) {}
	if agents != nil {
		stopAgents := s.embedded.StartAgents(agents, id, s.fail)
		defer stopAgents()
		noteWait = s.giveUpIfStranded()
	}
	err := follow(noteWait)
	s.progress.Clear()
	if ctx.Err() == nil {
		return err
	}
	if err := s.cancel(id); err != nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errInterrupted) {
		return cause
	}
	return nil
}

// giveUpIfStranded takes each status, and fails the session if the work stays without an agent that can run it.
func (s *session) giveUpIfStranded() func(waiter) {
	var giveUp *time.Timer
	return func(status waiter) {
		if giveUp != nil {
			giveUp.Stop()
		}
		if status.GetStranded() {
			giveUp = time.AfterFunc(strandedTimeout, func() {
				s.fail(fmt.Errorf("no agent on this machine can go on: %s", status.GetWaiting()[0]))
			})
		}
	}
}

func (s *session) cancel(id string) (err error) {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	what := "experiment"
	if study.IsID(id) {
		what = "study"
		_, err = client.Call(ctx, s.Client, s.Studies.CancelStudy, &pb.CancelStudyRequest{Id: id})
	} else {
		_, err = client.Call(ctx, s.Client, s.Experiments.Cancel, &pb.CancelRequest{Id: id})
	}
	if err != nil {
		return fmt.Errorf("%s %s could not be cancelled, and may still be running: %w", what, id, err)
	}
	return nil
}
