package scheduler

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// How a rival is watched, in heartbeat intervals. It is alive if it is heard in several of them: one heartbeat, or a
// burst, may have been on its way when it died.
const (
	intervalsWatched = 4
	intervalsHeardIn = 2
	checksInInterval = 20
)

// refuseCopy tells an agent that has restarted from one whose data folder is a copy. Both come with the key of another
// boot, whose connection may still seem open; but only a copy's rival goes on sending heartbeats.
func (s *Scheduler) refuseCopy(ctx context.Context, id string, hello *pb.Hello) error {
	heardIn := map[int]bool{}
	rival, heartbeats := s.rivalOf(id, hello)
	for check := 0; rival != nil && check < intervalsWatched*checksInInterval; check++ {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(s.heartbeatInterval() / checksInInterval):
		}
		before := heartbeats
		rival, heartbeats = s.rivalOf(id, hello)
		if heartbeats > before {
			heardIn[check/checksInInterval] = true
		}
		if len(heardIn) >= intervalsHeardIn && rival != nil {
			return status.Errorf(codes.FailedPrecondition,
				"agent %s on %s is running with the same key, so this agent's data folder is a copy of its own; "+
					"give this one an empty folder with --data", rival.Name, rival.Host.GetName())
		}
	}
	return nil
}

// rivalOf returns the other boot that is present under an id, or nil, and how often it has been heard.
func (s *Scheduler) rivalOf(id string, hello *pb.Hello) (rival *pb.Hello, heartbeats int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.agents[id]
	if known == nil || !known.isPresent(s.lease) || known.record.Hello.BootId == hello.BootId {
		return nil, 0
	}
	return known.record.Hello, known.session.heartbeats
}
