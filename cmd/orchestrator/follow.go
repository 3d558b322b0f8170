package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/client"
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

// followOrCancel shows an experiment until it ends, and returns its last status. If ctx ends first, it cancels the
// experiment, which is an error unless the user asked for it.
func (s *session) followOrCancel(ctx context.Context, id string, agents *embedded.Agents) (*pb.Status, error) {
	show := s.progress.Show
	if agents != nil {
		stopAgents := s.embedded.StartAgents(agents, id, s.fail)
		defer stopAgents()
		show = s.showOrGiveUp()
	}
	last, err := s.Follow(ctx, &pb.WatchRequest{Id: id, Owner: agents != nil}, show)
	s.progress.Clear()
	if ctx.Err() == nil {
		return last, err
	}
	if err := s.cancel(id); err != nil {
		return last, err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errInterrupted) {
		return last, cause
	}
	return last, nil
}

// showOrGiveUp shows each status, and fails the session if the experiment stays without an agent that can run it.
func (s *session) showOrGiveUp() func(*pb.Status) {
	var giveUp *time.Timer
	return func(status *pb.Status) {
		s.progress.Show(status)
		if giveUp != nil {
			giveUp.Stop()
		}
		if status.Stranded {
			giveUp = time.AfterFunc(strandedTimeout, func() {
				s.fail(fmt.Errorf("no agent on this machine can go on: %s", status.Waiting[0]))
			})
		}
	}
}

func (s *session) cancel(id string) error {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	if _, err := client.Call(ctx, s.Client, s.Experiments.Cancel, &pb.CancelRequest{Id: id}); err != nil {
		return fmt.Errorf("experiment %s could not be cancelled, and may still be running: %w", id, err)
	}
	return nil
}
