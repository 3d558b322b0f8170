package analysis

import (
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// spinningCores is more CPU than a server takes to put its last request away and answer its health checks.
	spinningCores = 0.2
	// leastIdleUs is the shortest time over which the kernel's count of CPU time means something.
	leastIdleUs = 500_000
)

// idleCores is how many cores an arm's servers kept busy during the turns of others. It is zero where none was seen.
func (c *collector) idleCores(arm uint32) float64 {
	var idleUs, cpuUs int64
	for _, l := range c.launches {
		if l.Arm == arm {
			idleUs += l.stop.GetIdleUs()
			cpuUs += l.stop.GetIdleCpuUs()
		}
	}
	if idleUs < leastIdleUs {
		return 0
	}
	return float64(cpuUs) / float64(idleUs)
}

// busyWhileIdle holds for a candidate that may look fast only because it slowed the baseline.
func (c claim) busyWhileIdle() (finding.Code, string) {
	all := c.lane.collector
	if !all.schedule.Together || c.absolute || c.estimate.metric.Quality {
		return finding.IdleServerBusy, ""
	}
	ofCandidate, ofBaseline := all.idleCores(c.arm), all.idleCores(0)
	if ofCandidate-ofBaseline < spinningCores {
		return finding.IdleServerBusy, ""
	}
	return finding.IdleServerBusy, fmt.Sprintf("between its turns %s kept %.1f cores busy, and the baseline %.1f, "+
		"so it may have slowed the baseline", c.name(), ofCandidate, ofBaseline)
}

// sharedSetup holds where both arms may have run under the setup of whichever started last.
func (c claim) sharedSetup() (finding.Code, string) {
	s := c.lane.collector.schedule
	if !s.Together || !experiment.SetupsDiffer(s.Arms) {
		return finding.SharedSetup, ""
	}
	return finding.SharedSetup, "the arms have different setups and were up at once, so each may have been " +
		"measured under another's"
}

// noteCompany finds what is to be said of arms that were up at once.
func (j *judgement) noteCompany(snapshot *pb.Snapshot) {
	for arm := range uint32(len(j.schedule.Arms)) {
		if cores := j.idleCores(arm); cores >= spinningCores {
			spins := newFinding(finding.IdleServerBusy, "arm %s kept %.1f cores busy during the turns of other arms",
				j.armName(arm), cores)
			j.findings.add(spins.of(arm).as(finding.Note))
		}
	}
	for _, attempt := range snapshot.Attempts {
		if !attempt.NoRoom {
			continue
		}
		crowded := newFinding(finding.DidNotFit, "on %s, a server that starts alone failed beside another",
			attempt.AgentName)
		crowded.Detail.Block = attempt.Key.Block
		j.findings.add(crowded)
	}
}
