package tally

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// counterSlack allows for a few health checks that generate, as a share of what was sent.
const counterSlack = 0.05

// roles returns the phase's counters by role, unless they counted other requests than were sent.
func (p *Phase) roles() map[string]float64 {
	if p.CounterMismatch() != "" {
		return nil
	}
	return p.End.GetCounters().GetRoles()
}

// CounterMismatch says how the server's counters differ from what was sent, if they do. They also count other
// clients' requests; with prefill and decode workers, each request twice; and behind a router, one worker's alone.
func (p *Phase) CounterMismatch() string {
	roles := p.End.GetCounters().GetRoles()
	completed, sent := float64(p.Counts.Completed), float64(p.Counts.Attempted)
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		countsRequests := role == metric.RoleRequests || strings.HasSuffix(role, metric.CountSuffix)
		// A request that is preempted waits in the queue again.
		most := sent
		if role == metric.RoleQueue+metric.CountSuffix {
			most += roles[metric.RolePreemptions]
		}
		if countsRequests && !isWithin(roles[role], completed, most) {
			return fmt.Sprintf("the server counted %.0f requests in a phase that sent %.0f", roles[role], sent)
		}
	}
	// Engines differ in whether they count an answer's first token and its end token. A failed request has no count.
	counted, known := roles[metric.RoleOutputTokens]
	tokens := p.Whole.CompletionTokens
	most := tokens + sent
	if completed < sent {
		most = math.Inf(1)
	}
	if known && !math.IsNaN(tokens) && !isWithin(counted, tokens-sent, most) {
		return fmt.Sprintf("the server counted %.0f output tokens in a phase that got %.0f", counted, tokens)
	}
	return ""
}

func isWithin(counted, least, most float64) bool {
	return counted >= least*(1-counterSlack) && counted <= most*(1+counterSlack)
}

// cachedTokens is the arm's own count, or else the least of two or more roles': a decode worker may count as cached
// all that prefill has sent it.
func (p *Phase) cachedTokens() (cached float64, counted bool) {
	if cached, counted = p.roles()[metric.RoleCachedTokens]; counted {
		return cached, true
	}
	byRole := map[string]float64{}
	for _, process := range p.launch.Record.GetProcesses() {
		if ofReplica, has := p.countersOf(process.Name)[metric.RoleCachedTokens]; has {
			byRole[process.Role] += ofReplica
		}
	}
	if len(byRole) < 2 {
		return 0, false
	}
	return slices.Min(slices.Collect(maps.Values(byRole))), true
}

// countersOf is nil for a replica that gave no figures.
func (p *Phase) countersOf(replica string) map[string]float64 {
	return p.End.GetCounters().GetReplicas()[replica].GetRoles()
}

func (l *Launch) addFailedTransfers(counters *pb.Counters) {
	add := func(replica string, of *pb.Counters) bool {
		failed := of.GetRoles()[metric.RoleFailedTransfers]
		if failed > 0 {
			if l.FailedTransfers == nil {
				l.FailedTransfers = map[string]float64{}
			}
			l.FailedTransfers[replica] += failed
		}
		return failed > 0
	}
	inReplicas := false
	for name, ofReplica := range counters.GetReplicas() {
		inReplicas = add(name, ofReplica) || inReplicas
	}
	// The arm's own may be the same again.
	if !inReplicas {
		add("", counters)
	}
}
