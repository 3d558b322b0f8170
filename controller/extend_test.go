package controller_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s *served) extend(id string, blocks uint32, key string) error {
	_, err := s.Experiments.Extend(s.Context(), &pb.ExtendRequest{Id: id, Blocks: blocks, IdempotencyKey: key})
	return err
}

// runBlocks completes the agent's next blocks, with the candidate's time in each.
func (a *scripted) runBlocks(candidateUs ...int64) {
	for _, us := range candidateUs {
		last := a.GetKey()
		Must(a, a.stream.Send(&pb.ConnectRequest{Taken: last}))
		for a.Assignment == nil || proto.Equal(a.Key, last) {
			orders, err := a.stream.Recv()
			Must(a, err)
			a.Assignment = orders.Assignment
		}
		a.complete(us)
	}
}

func TestAnExtensionKeepsTheBlocksAndTheEarlierResult(t *testing.T) {
	s := serve(t)
	agent := s.connect(rand.Text(), version.Protocol)
	id := s.submit("blocks: 2\ngates: [{max_regression: 3%}]")
	Says(t, fmt.Sprint(s.extend(id, 1, "")), "is still running")
	agent.runBlocks(1_000_000, 1_035_000)
	first := s.result(id)
	Equal(t, "the first verdict", first.Verdict, document.Inconclusive)
	Says(t, fmt.Sprint(s.extend(id, 0, "")), "at least 1 block")
	Says(t, fmt.Sprint(s.extend(id, 31, "")), "a plan of 2 blocks is 32 blocks in all", "at most 30")

	Must(t, s.extend(id, 1, "first"))
	Must(t, s.extend(id, 1, "first"))
	Equal(t, "blocks after a repeated request", s.status(id).MaxBlocks, 3)
	agent.runBlocks(1_000_000)
	Equal(t, "the second verdict", s.result(id).Verdict, document.Inconclusive)

	Must(t, s.extend(id, 20, "second"))
	agent.runBlocks(1_000_000, 1_000_000)
	last := s.result(id)
	Equal(t, "the last verdict", last.Verdict, document.Pass)
	Equal(t, "blocks", fmt.Sprint(last.Blocks.Analyzed, last.Blocks.Max, last.Blocks.ExtendedAfter), "5 23 [2 3]")
	Says(t, fmt.Sprint(s.extend(id, 1, "third")), "is decided: its verdict is pass")

	earlier, err := s.Report(t.Context(), &pb.ReportRequest{Id: id, BeforeExtension: 1})
	Must(t, err)
	Equal(t, "the earlier gate", fmt.Sprint(*earlier.Gates[0]), fmt.Sprint(*first.Gates[0]))
	_, err = s.Report(t.Context(), &pb.ReportRequest{Id: id, BeforeExtension: 3})
	Says(t, fmt.Sprint(err), "has had 2 extensions")
}

func TestAnExperimentThatGaveUpIsExtendedToAtLeastItsPlan(t *testing.T) {
	s := serve(t)
	agent := s.connect(rand.Text(), version.Protocol)
	id := s.submit("blocks: {min: 2, max: 8, give_up: true}\ngates: [{max_regression: 3%}]")
	agent.runBlocks(900_000, 1_030_000, 1_178_000)
	d := s.result(id)
	Equal(t, "the result", fmt.Sprintln(d.Verdict, d.Blocks.Analyzed, d.Blocks.Stopped), "inconclusive 3 gave_up\n")
	Must(t, s.extend(id, 1, ""))
	Equal(t, "blocks", s.status(id).MaxBlocks, 8)
}
