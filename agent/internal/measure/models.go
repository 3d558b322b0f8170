package measure

import (
	"context"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// listTimeout bounds the question to a baseline whose turn it is not.
const listTimeout = 10 * time.Second

// baseline is the index of the arm that the others are compared with.
const baseline = 0

// Memory is what an agent keeps from block to block of one experiment, so that what is sent does not depend on which
// arm a block starts with.
type Memory struct {
	// preferred holds the models that arms which name none have been sent, the baseline's first once that is known.
	preferred     []string
	baselineKnown bool
	answers       tokenizerAnswers
}

func (m *Memory) note(arm uint32, model string) {
	switch {
	case arm == baseline && !m.baselineKnown:
		m.preferred = slices.Insert(m.preferred, 0, model)
		m.baselineKnown = true
	case !slices.Contains(m.preferred, model):
		m.preferred = append(m.preferred, model)
	}
}

// FollowBaseline learns the model of a baseline that is already running, for a candidate that goes before it. If the
// baseline does not answer, it will follow the candidate's choice, or fail, in its own turn.
func (s *Session) FollowBaseline(ctx context.Context, endpoints *pb.Arm) {
	memory := s.block.Memory
	if memory.baselineKnown || s.Launch.Arm == baseline || s.Endpoints.Model != "" || endpoints.Model != "" {
		return
	}
	server, err := engine.New(endpoints, nil, s.block.Abort)
	if err != nil {
		return
	}
	defer server.CloseIdle()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if model, ok := server.FirstModel(ctx); ok {
		memory.note(baseline, model)
	}
}

// ChooseModelAgain is for a server that started at the same time as others, one of which may have chosen it since.
func (s *Session) ChooseModelAgain(ctx context.Context) error {
	preferred := s.block.Memory.preferred
	if s.Endpoints.Model != "" || len(preferred) == 0 {
		return nil
	}
	return s.server.Identify(ctx, preferred)
}
