package experiments

import (
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Extend reopens an inconclusive experiment with more blocks. A request that was made before changes nothing.
func (s *Service) Extend(id string, request *pb.ExtendRequest, by string) (*pb.Experiment, error) {
	if err := checkIdempotencyKey(request.IdempotencyKey); err != nil {
		return nil, err
	}
	isRepeat := func(earlier *pb.Extension) bool {
		return request.IdempotencyKey != "" && earlier.IdempotencyKey == request.IdempotencyKey
	}
	return s.Update(id, func(tx *store.Tx, e *pb.Experiment) (*pb.Experiment, error) {
		if slices.ContainsFunc(e.Extensions, isRepeat) {
			return e, nil
		}
		if err := checkExtensible(e); err != nil {
			return nil, err
		}
		repeats, err := repeatsAfterExtension(e, tx.Schedule(e.Id), int(request.Blocks))
		if err != nil {
			return nil, err
		}
		e.Extensions = append(e.Extensions, &pb.Extension{
			AfterRepeats:   e.RepeatsJudged,
			MaxRepeats:     repeats,
			UnixUs:         time.Now().UnixMicro(),
			By:             by,
			IdempotencyKey: request.IdempotencyKey,
		})
		e.Verdict = ""
		reopen(e)
		tx.Reopen(e)
		return e, nil
	})
}

func checkExtensible(e *pb.Experiment) error {
	refuse := func(why string) error { return status.Errorf(codes.InvalidArgument, "experiment %s %s", e.Id, why) }
	switch verdict := document.Verdict(e.Verdict); {
	case experiment.IsLive(e) && !e.Local:
		return refuse("is still running; only one that has ended inconclusive can be extended")
	case e.State != experiment.Finished:
		return refuse("has not finished; resume runs the blocks that it has left")
	case verdict == document.None:
		return refuse("has no gates, so more blocks would decide nothing; submit it with more blocks, or a precision")
	case verdict == document.Invalid:
		return refuse("is invalid, and more blocks would not change that; fix the cause and submit again")
	case verdict != document.Inconclusive:
		return refuse("is decided: its verdict is " + e.Verdict + ", and only an inconclusive one can be extended")
	}
	return nil
}

// repeatsAfterExtension rounds up to whole repeats, and includes those that an early stop left.
func repeatsAfterExtension(e *pb.Experiment, schedule *pb.Schedule, blocks int) (uint32, error) {
	perRepeat := experiment.BlocksPerRepeat(schedule)
	room := perRepeat * (experiment.MostRepeats(schedule) - int(e.RepeatsJudged))
	switch {
	case blocks < 1:
		return 0, status.Error(codes.InvalidArgument, "an extension has at least 1 block")
	case room <= 0:
		return 0, status.Errorf(codes.InvalidArgument, "%s, and experiment %s has had them all; "+
			"widen the gate or lower the noise, and submit again", describeLimit(schedule), e.Id)
	case blocks > room:
		return 0, status.Errorf(codes.InvalidArgument, "%s, so --blocks can be at most %d",
			describeLimit(schedule), room)
	}
	return max(schedule.MaxRepeats, e.RepeatsJudged+uint32(experiment.RepeatsFor(schedule, blocks))), nil
}

func describeLimit(schedule *pb.Schedule) string {
	perRepeat := experiment.BlocksPerRepeat(schedule)
	return "the limit for a plan of " + text.Count(perRepeat*int(experiment.PlannedRepeats(schedule)), "block") +
		" is " + text.Count(perRepeat*experiment.MostRepeats(schedule), "block") + " in all"
}

// ReportBefore returns, as JSON, the analysis that an extension reopened.
func (s *Service) ReportBefore(id string, extension int) (io.Reader, error) {
	e, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	if extension > len(e.Extensions) {
		return nil, status.Errorf(codes.InvalidArgument, "experiment %s has had %s",
			e.Id, text.Count(len(e.Extensions), "extension"))
	}
	return s.store.EarlierAnalysis(e.Id, extension)
}
