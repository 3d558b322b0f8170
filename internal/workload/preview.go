package workload

import (
	"context"

	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxPreviewed = 10_000

// Preview draws the first of a lane's measured cases with no server, from files in dir. A word stands for a token.
func Preview(
	ctx context.Context, schedule *pb.Schedule, lane *pb.Lane, dir string,
) (*plugins.Description, []*plugins.Case, error) {
	source, err := Open(ctx, lane.Workload, Host{Dir: dir, Env: process.Environ()})
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	if err := source.Problems(); err != nil {
		return nil, nil, err
	}
	phase := Measured(lane)
	count := min(Distinct(lane, phase, source.Shape), maxPreviewed)
	set, err := source.Draw(ctx, Seed(schedule, phase), count, &words.Tokenizer{})
	if err != nil {
		return nil, nil, source.Blame(err)
	}
	return source.Description, set.Cases, nil
}
