package measure

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// divergenceTokens is enough of an answer to compare: most walks end at a difference before it.
const divergenceTokens = 32

// shortensAnswers holds in a divergence lane, unless a check or a later turn needs the whole answer.
func shortensAnswers(lane *pb.Lane, source *workload.Source, cases []casefile.Case) bool {
	if !lane.Divergence || lane.ExpectJson != "" || source.Shape.GetNeedsAnswers() || source.Description.GetChecks() {
		return false
	}
	return !slices.ContainsFunc(cases, func(c casefile.Case) bool { return c.HasExpect })
}

func shortened(request *plugins.Request) *plugins.Request {
	short := proto.CloneOf(request)
	short.MaxTokens = min(cmp.Or(request.MaxTokens, divergenceTokens), divergenceTokens)
	return short
}

// seed gives each block of a divergence lane its own cases. With the same ones, a deterministic server would give
// the same figure every time, and an interval of no width.
func (b *caseBook) seed(lane *pb.Lane, phase *pb.Phase) uint64 {
	seed := workload.Seed(b.schedule, phase)
	if lane.Divergence {
		return seed + uint64(b.repeat) - 1
	}
	return seed
}
