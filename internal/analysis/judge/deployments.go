package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// maxNamedReplicas bounds a message.
const maxNamedReplicas = 8

// transfersSucceeded finds an arm whose KV caches did not all reach its decode workers. Those may compute them again
// in silence, so that no request fails and yet the deployment is not the one that was meant.
func transfersSucceeded(j *Judgement, arm uint32) confounder {
	byReplica := map[string]float64{}
	for _, l := range j.Launches {
		for replica, failed := range l.FailedTransfers {
			if l.Arm == arm {
				byReplica[replica] += failed
			}
		}
	}
	if len(byReplica) == 0 {
		return confounder{}
	}
	var total float64
	var places []string
	for _, replica := range slices.Sorted(maps.Keys(byReplica)) {
		total += byReplica[replica]
		if replica != "" {
			places = append(places, fmt.Sprintf("%.0f on %s", byReplica[replica], replica))
		}
	}
	message := fmt.Sprintf("%s counted %s", j.ArmName(arm), text.Count(int(total), "failed KV transfer"))
	if len(places) > 0 {
		message += ": " + firstFew(places)
	}
	return newConfounder(finding.KVTransferFailed, blocksAll, "%s", message)
}

// baselineTransfersSucceeded is for a baseline that its failures may have slowed.
func baselineTransfersSucceeded(j *Judgement, candidate uint32) confounder {
	if candidate == 0 {
		return confounder{}
	}
	return transfersSucceeded(j, 0)
}

// noteTransfers tells of failed transfers that no gate has.
func (j *Judgement) noteTransfers(arm uint32) {
	failed := transfersSucceeded(j, arm)
	isTold := func(f found) bool { return f.Message == failed.message }
	if failed.code != "" && !slices.ContainsFunc(j.findings.list, isTold) {
		j.findings.add(newFinding(failed.code, "%s", failed.message).of(arm).as(finding.Note))
	}
}

// idleReplicas finds those that got nothing in a launch that had enough for all. Any lesser skew is a router's choice.
func idleReplicas(lane *tally.Lane, arm uint32, runs []*tally.Run) (notes noteList) {
	for _, role := range lane.Collector.Schedule.Arms[arm].Roles {
		work := tally.WorkOf(role, runs)
		idle := map[string]bool{}
		launches := 0
		for _, amounts := range work.Launches {
			hadEnough := work.ShareOf != document.ShareOfRequests || floats.Sum(amounts) >= float64(len(amounts))
			if !hadEnough || slices.Min(amounts) > 0 {
				continue
			}
			launches++
			for replica, amount := range amounts {
				idle[work.Names[replica]] = idle[work.Names[replica]] || amount == 0
			}
		}
		names := slices.DeleteFunc(work.Names, func(name string) bool { return !idle[name] })
		notes.addIf(launches > 0, finding.IdleReplica, "in %d of %s, a replica got no request (%s)",
			launches, text.Count(len(work.Launches), "launch"), firstFew(names))
	}
	return notes
}

func firstFew(items []string) string {
	if len(items) <= maxNamedReplicas {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamedReplicas], ", "), len(items)-maxNamedReplicas)
}
