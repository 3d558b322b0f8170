package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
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

// waiter is the status of an experiment or of a study.
type waiter interface {
	GetStranded() bool
	GetWaiting() []string
}

// follow shows a job until it stops, and reports whether it has a verdict. It takes a whole id.
func (s *session) follow(ctx context.Context, id string, asOwner bool, noteWait func(waiter)) (judged bool, err error) {
	defer s.progress.Clear()
	if study.IsID(id) {
		err = s.FollowStudy(ctx, &pb.WatchStudyRequest{Id: id, Owner: asOwner}, func(status *pb.StudyStatus) {
			s.progress.ShowStudy(status)
			noteWait(status)
			judged = status.Study.Verdict != ""
		})
		return judged, err
	}
	last, err := s.Follow(ctx, &pb.WatchRequest{Id: id, Owner: asOwner}, func(status *pb.Status) {
		s.progress.Show(status)
		noteWait(status)
	})
	return last.GetExperiment().GetVerdict() != "", err
}

// attend sees a job to its end, with local agents if they are given. It returns a context in which the result can still
// be read.
func (s *session) attend(ctx context.Context, id string, agents *embedded.Agents) (context.Context, error) {
	judged, err := s.followOrCancel(ctx, id, agents)
	if err != nil {
		kept := "rows"
		if study.IsID(id) {
			kept = "steps"
		}
		return nil, fmt.Errorf("%w\nThe %s so far are kept; to go on: %s", err, kept, s.command("resume", id))
	}
	if agents != nil && judged {
		if err := s.embedded.RemoveAgentData(id); err != nil {
			warn(err.Error())
		}
	}
	if ctx.Err() == nil {
		return ctx, nil
	}
	// A cancelled run shows its result too, though no break is waited out for it.
	s.OnBreak = nil
	return context.WithoutCancel(ctx), nil
}

// followOrCancel runs a job's local agents, if it has any, while it follows the job. If ctx ends first, it cancels the
// job, which is an error unless the user asked for it.
func (s *session) followOrCancel(ctx context.Context, id string, agents *embedded.Agents) (judged bool, err error) {
	noteWait := func(waiter) {}
	if s.connection.agentWait > 0 {
		noteWait = s.giveUpIfStranded(s.connection.agentWait, "no connected agent")
	}
	if agents != nil {
		stopAgents := s.embedded.StartAgents(agents, id, s.fail)
		defer stopAgents()
		noteWait = s.giveUpIfStranded(cmp.Or(s.connection.agentWait, strandedTimeout), "no agent on this machine")
	}
	judged, err = s.follow(ctx, id, agents != nil, noteWait)
	if ctx.Err() == nil {
		return judged, err
	}
	if err := s.cancel(id); err != nil {
		return judged, err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errInterrupted) {
		return judged, cause
	}
	return judged, nil
}

// giveUpIfStranded takes each status, and fails the session if the work stays without an agent that can run it.
func (s *session) giveUpIfStranded(patience time.Duration, nobody string) func(waiter) {
	var giveUp *time.Timer
	return func(status waiter) {
		if giveUp != nil {
			giveUp.Stop()
		}
		if status.GetStranded() {
			giveUp = time.AfterFunc(patience, func() {
				s.fail(fmt.Errorf("%s can go on: %s", nobody, status.GetWaiting()[0]))
			})
		}
	}
}

func (s *session) cancel(id string) error {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	if err := s.Cancel(ctx, id); err != nil {
		what := "experiment"
		if study.IsID(id) {
			what = "study"
		}
		return fmt.Errorf("%s %s could not be cancelled, and may still be running: %w", what, id, err)
	}
	return nil
}
