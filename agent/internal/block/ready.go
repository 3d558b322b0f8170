package block

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// promptAnswer is how soon after its health check a server must answer, for that check to have told the truth.
const promptAnswer = time.Second

// awaitServing waits for the health check and then for one good request, and returns when the start-up ended.
func (i *incarnation) awaitServing(ctx context.Context) (time.Time, error) {
	began := time.Now()
	if err := i.launch.AwaitReady(ctx, i.server.CheckHealth); err != nil {
		return time.Time{}, err
	}
	healthy := time.Now()
	opening := i.cases.opening()
	check := func(ctx context.Context) error { return i.server.CheckServing(ctx, i.Models.preferred, opening) }
	trustsHealth := i.arm.Ready != ""
	var err error
	if trustsHealth {
		err = check(ctx)
	} else {
		err = i.launch.AwaitServing(ctx, began, check)
	}
	if trustsHealth && errors.Is(err, engine.ErrNotServing) && i.server.Model != "" {
		err = nil
	}
	served := time.Now().Add(-i.server.WaitedInVain())
	if i.server.Dialect.LoadsLazily || !trustsHealth && served.Sub(healthy) > promptAnswer {
		return served, err
	}
	return healthy, err
}

// opening finds a request to one of the API's own endpoints, or else the block's first.
func (b *caseBook) opening() engine.Opening {
	var first engine.Opening
	for _, lane := range b.lanes {
		for _, phase := range lane.Phases {
			opening := engine.Opening{Lane: lane}
			if set := b.set(lane, phase); set != nil {
				opening.Request = set.Cases[0].Request
			}
			if opening.Request.GetPath() == "" {
				return opening
			}
			if first.Lane == nil {
				first = opening
			}
		}
	}
	return first
}

// readyNotices says what had to be done differently for this server, and what it cannot give.
func (i *incarnation) readyNotices() []*pb.Notice {
	notices := i.server.Notices()
	answers := i.cases.answers
	if fault := i.server.TokenizerFault(); fault != nil && answers.fault == "" {
		answers.fault = fmt.Sprintf(
			"prompt lengths are estimated, from usage where there is any, since the tokenizer of arm %s failed: %v",
			i.arm.Name, fault)
	}
	if answers.fault != "" {
		notices = append(notices, finding.LengthsEstimated.Notice(answers.fault))
	}
	if missing := i.missingCounters(); missing != "" {
		message := "the figures from the server's counters are null; " + missing
		notices = append(notices, finding.NoCounters.Notice(message))
	}
	return i.tidy(notices)
}
