// Package upgrade gives the messages that an earlier release stored the fields that are read today. The store and the
// bundle reader call it on all that they decode, and the controller on all that agents deliver, since a spool may be
// older than its agent. So nothing else needs to know who wrote a message.
//
// It only adds, and leaves today's messages as they are. Stored analyses have their step in package document.
package upgrade

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Message upgrades a message in place.
func Message(message proto.Message) {
	switch m := message.(type) {
	case *pb.Record:
		record(m)
	case *pb.RecordBatch:
		for _, each := range m.Records {
			record(each)
		}
	case *pb.Attempt:
		attempt(m)
	case *pb.Snapshot:
		for _, each := range m.Attempts {
			attempt(each)
		}
	}
}

func record(r *pb.Record) {
	switch body := r.Body.(type) {
	case *pb.Record_Stop:
		stop(body.Stop)
	case *pb.Record_Failure:
		failure(body.Failure, r.Incarnation)
	}
}

// stop gives codes to the warnings of format 1. A failed teardown is too grave to pass for a note.
func stop(s *pb.Stop) {
	if len(s.Notices) > 0 {
		return
	}
	for _, warning := range s.Warnings {
		code := finding.AgentWarning
		if strings.Contains(warning, "teardown") {
			code = finding.TeardownFailed
		}
		s.Notices = append(s.Notices, code.Notice(warning))
	}
}

// failure names the arm that broke, which formats 1 and 4 did only for one that was dropped.
func failure(f *pb.Failure, launch string) {
	switch {
	case f.Arm != nil:
	case f.DroppedArm != nil:
		f.Arm = new(*f.DroppedArm)
	default:
		f.Arm = FailedArm(launch, f.Message)
	}
}

var (
	// armInName matches launches and builds, such as 2-b, 2-b-discarded and build-b.
	armInName = regexp.MustCompile(`^(?:\d+|build)-([a-z])(?:-|$)`)
	// blamesWorkload matches a message that holds a workload.Error.
	blamesWorkload = regexp.MustCompile(`\b(workload|plugin) `)
)

// FailedArm finds the arm of a failure that was stored without one. It is nil where a workload broke.
func FailedArm(launch, message string) *uint32 {
	found := armInName.FindStringSubmatch(launch)
	if found == nil || blamesWorkload.MatchString(message) {
		return nil
	}
	return new(uint32(found[1][0] - 'a'))
}

// attempt names the launch that failed. In format 1 a failure ended its attempt, so that was the last to begin.
func attempt(a *pb.Attempt) {
	if last := a.Progress.GetIncarnation(); a.Failure != "" && len(a.FailedLaunches) == 0 && last != "" {
		a.FailedLaunches = []string{last}
	}
}
