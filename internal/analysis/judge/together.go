package judge

import (
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// spinningCores is more CPU than a server takes to put its last request away and answer its health checks.
	spinningCores = 0.2
	// leastIdleUs is the shortest time over which the kernel's count of CPU time means something.
	leastIdleUs = 500_000
)

// idleCores is how many cores an arm's servers kept busy during the turns of others. It is zero where none was seen.
func (j *Judgement) idleCores(arm uint32) float64 {
	var idleUs, cpuUs int64
	for _, l := range j.Launches {
		if l.Arm == arm {
			idleUs += l.Stop.GetIdleUs()
			cpuUs += l.Stop.GetIdleCpuUs()
		}
	}
	if idleUs < leastIdleUs {
		return 0
	}
	return float64(cpuUs) / float64(idleUs)
}

// armsKeptApart finds the ways in which one arm may have been measured under another's doing.
func armsKeptApart(j *Judgement, candidate uint32) confounder {
	ofCandidate, ofBaseline := j.idleCores(candidate), j.idleCores(0)
	switch {
	case len(j.teardowns) > 0:
		found := newConfounder(finding.TeardownFailed, blocksAll,
			"a teardown failed, so one arm's setup may have reached the other's launches")
		found.reported = true
		return found
	case !j.Schedule.Together:
	case experiment.SetupsDiffer(j.Schedule.Arms) && !j.findings.accepts(finding.SharedSetup, "", ""):
		return sharedSetup()
	case ofCandidate-ofBaseline >= spinningCores:
		return newConfounder(finding.IdleServerBusy, blocksFigure,
			"while idle %s kept %.1f cores busy, and the "+
				"baseline %.1f, so it may have slowed the baseline", j.ArmName(candidate), ofCandidate, ofBaseline)
	case experiment.SetupsDiffer(j.Schedule.Arms):
		return sharedSetup()
	}
	return confounder{}
}

func sharedSetup() confounder {
	return newConfounder(finding.SharedSetup, blocksAll,
		"the arms have different setups and were up at once, so each may have been measured under another's")
}

// noteCoLocated finds what is to be said of arms that were up at once.
func (j *Judgement) noteCoLocated(snapshot *pb.Snapshot) {
	for arm := range uint32(len(j.Schedule.Arms)) {
		if cores := j.idleCores(arm); cores >= spinningCores {
			spins := newFinding(finding.IdleServerBusy, "arm %s kept %.1f cores busy while other arms were measured",
				j.ArmName(arm), cores)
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
