package search

import (
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	patienceFactor = 10
	minPatience    = 5 * time.Second
)

// Patience says how long a probe waits for a request. A search overloads its server on purpose, and an arm's own
// timeout is far too long to spend on each probe that hangs.
type Patience struct {
	limits map[string]float64
	// These are the slowest of the answers so far: seconds to the first output, and for each token after it.
	wait, pace float64
	informed   bool
}

// NewPatience starts from the slo, or from the lowest speed of a frontier.
func (s Search) NewPatience() *Patience {
	if s.speeds != nil {
		return &Patience{pace: 1 / slices.Min(s.speeds)}
	}
	limits := s.slo.GetLimits()
	return &Patience{limits: limits, wait: max(limits["ttft"], limits["visible_ttft"]), pace: limits["tpot"]}
}

// Learn takes note of a row.
func (p *Patience) Learn(row *pb.Row) {
	if !row.Ok {
		return
	}
	p.informed = true
	firstUs := row.EndUs
	if row.FirstOutputUs != nil {
		firstUs = *row.FirstOutputUs
	}
	p.wait = max(p.wait, float64(firstUs)/1e6)
	if steps := max(int(row.GetCompletionTokens())-1, len(row.GapsUs)); steps > 0 {
		p.pace = max(p.pace, float64(row.EndUs-firstUs)/1e6/float64(steps))
	}
}

// For returns the wait for a request with that limit on its tokens. It is not bounded where nothing says how long an
// honest answer may take.
func (p *Patience) For(maxTokens uint32) (wait time.Duration, bounded bool) {
	seconds := max(p.limits[metric.E2E.Name], p.wait+p.pace*float64(maxTokens))
	hasLength := maxTokens > 0 || p.pace == 0 || p.limits[metric.E2E.Name] > 0
	const day = 86_400
	wait = time.Duration(min(day, patienceFactor*seconds) * float64(time.Second))
	return max(minPatience, wait), p.informed && hasLength
}
