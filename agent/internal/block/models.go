package block

import (
	"context"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
)

// listTimeout bounds the question to a baseline whose turn it is not.
const listTimeout = 10 * time.Second

// Models holds what the arms that name no model have been sent, so that they all get the same one where they have it.
type Models struct {
	// preferred has the baseline's model first, once that is known.
	preferred     []string
	baselineKnown bool
	// answers outlast a block, so that the next sends the same text whichever arm it starts with.
	answers tokenizerAnswers
}

func (m *Models) note(arm uint32, model string) {
	switch {
	case arm == baseline && !m.baselineKnown:
		m.preferred = slices.Insert(m.preferred, 0, model)
		m.baselineKnown = true
	case !slices.Contains(m.preferred, model):
		m.preferred = append(m.preferred, model)
	}
}

// askBaselineForModel learns the model of a baseline that is already running, for a candidate that goes before it.
// If the baseline does not answer, it will follow the candidate's choice, or fail, in its own turn.
func (i *incarnation) askBaselineForModel(ctx context.Context) {
	arm := i.Schedule.Arms[baseline]
	if i.Models.baselineKnown || i.Arm == baseline || i.arm.Model != "" || arm.Model != "" || arm.Url == "" {
		return
	}
	filled, err := i.site.Prepare(arm)
	if err != nil {
		return
	}
	defer filled.Release()
	server, err := engine.New(filled.Arm, nil, i.abort)
	if err != nil {
		return
	}
	defer server.CloseIdle()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if model, ok := server.FirstModel(ctx); ok {
		i.Models.note(baseline, model)
	}
}
