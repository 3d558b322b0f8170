package workload

import (
	"context"

	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxPreviewed = 10_000

// Previewed is what a lane would send.
type Previewed struct {
	Description *plugins.Description
	Notices     []*pb.Notice
	Cases       []*plugins.Case
	// Sessions has an outline of each case, where they are scripted sessions.
	Sessions []session.Outline
}

// Preview draws the first of a lane's measured cases with no server, from files in dir. A word stands for a token.
func Preview(ctx context.Context, schedule *pb.Schedule, lane *pb.Lane, dir string, shown int) (*Previewed, error) {
	source, err := Open(ctx, lane.Workload, Host{Dir: dir, Env: process.Environ()})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if err := source.Problems(); err != nil {
		return nil, err
	}
	if err := CheckLane(lane, source.Shape); err != nil {
		return nil, source.Blame(err)
	}
	phase := Measured(lane)
	count := min(Distinct(lane, phase, source.Shape), maxPreviewed)
	wanted := min(count, shown)
	if len(lane.Workload.GetPlugin()) > 0 {
		// Its faults, such as an id that repeats, may come late.
		wanted = count
	}
	var cases []*plugins.Case
	keep := func(c *plugins.Case) error {
		if len(cases) < shown {
			cases = append(cases, c)
		}
		return nil
	}
	if _, err := source.drawFirst(ctx, Seed(schedule, phase), count, wanted, &words.Tokenizer{}, keep); err != nil {
		return nil, source.Blame(err)
	}
	previewed := &Previewed{Description: source.Description, Notices: Notices(source.Shape), Cases: cases}
	if use := lane.Workload.GetUse(); (use == "sessions" || use == "trace") && cases[0].Conversation {
		previewed.Sessions, err = session.Outlines(cases)
	}
	return previewed, err
}
