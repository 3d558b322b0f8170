package plans

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// expandedLane is a lane as the plan writes it, with those that it expands to.
type expandedLane struct {
	*laneSpec
	lanes []*pb.Lane
}

// joinAlongside puts the lanes that run at the same time next to each other, in the place of the one that they name.
func (l *loader) joinAlongside(all []expandedLane) {
	groups := map[string][]expandedLane{}
	for _, lane := range all {
		if l.Given(&lane.Alongside) && l.checkNamedLane(lane, all) {
			groups[lane.Alongside] = append(groups[lane.Alongside], lane)
		}
	}
	if len(groups) == 0 {
		return
	}
	var lanes []*pb.Lane
	for _, lane := range all {
		switch joining := groups[lane.Name]; {
		case len(joining) > 0:
			lanes = append(lanes, l.join(slices.Insert(joining, 0, lane))...)
		case len(groups[lane.Alongside]) == 0:
			lanes = append(lanes, lane.lanes...)
		}
	}
	if len(lanes) > maxLanes {
		l.FaultInFile("with a copy for each level that it runs alongside, the plan has more lanes than the limit of %d",
			maxLanes)
	}
	l.schedule.Lanes = lanes
}

func (l *loader) checkNamedLane(lane expandedLane, all []expandedLane) bool {
	var others []string
	for _, other := range all {
		if other.Name != lane.Name {
			others = append(others, other.Name)
		}
	}
	at := slices.IndexFunc(all, func(other expandedLane) bool { return other.Name == lane.Alongside })
	switch {
	case at < 0:
		l.Fault(&lane.Alongside, "no lane is named %q%s", lane.Alongside, l.Suggest(lane.Alongside, others))
	case lane.Alongside == lane.Name:
		l.Fault(&lane.Alongside, "a lane cannot run alongside itself; name another")
	case l.Given(&all[at].Alongside):
		l.Fault(&lane.Alongside, "lane %s has alongside too; one lane of a group goes without, and the others name it",
			lane.Alongside)
	default:
		return true
	}
	return false
}

// whyAlone says why a lane cannot share its server with another, if it cannot.
func (spec *laneSpec) whyAlone() string {
	switch {
	case spec.searches():
		return "it searches, so the others would meet another load in each arm; list its levels"
	case spec.replays():
		return "a replay needs its cache left alone between its two requests; use cache: [cold, warm]"
	case spec.scrapesEachRequest():
		return "scrape: request would count the other lane's requests too"
	case spec.Divergence:
		return "divergence is untimed, and another load would change its batches"
	}
	return ""
}

// join gives each expansion of the one lane that has several a copy of the others, named as in batch/with-c8.
func (l *loader) join(group []expandedLane) (lanes []*pb.Lane) {
	varied := group[0]
	faultAt := &group[1].Alongside
	for _, member := range group {
		if why := member.whyAlone(); why != "" {
			l.Fault(faultAt, "lane %s cannot run alongside another: %s", member.Name, why)
		}
		if len(member.lanes) > 1 && len(varied.lanes) > 1 && member.Name != varied.Name {
			l.Fault(faultAt, "lanes %s and %s both have several levels, sweep points or cache modes; "+
				"of lanes that run together, only one may", varied.Name, member.Name)
		}
		if len(member.lanes) > 1 {
			varied = member
		}
	}
	for _, level := range varied.lanes {
		first := len(lanes)
		for _, member := range group {
			lanes = append(lanes, member.beside(level, varied))
			lanes[len(lanes)-1].Alongside = lanes[first].Name
		}
	}
	return lanes
}

func (e expandedLane) beside(level *pb.Lane, varied expandedLane) *pb.Lane {
	if e.Name == varied.Name {
		return level
	}
	lane := proto.CloneOf(e.lanes[0])
	if segments, hasSome := strings.CutPrefix(level.Name, varied.Name+"/"); hasSome {
		addSegment(lane, "with-"+segments)
	}
	return lane
}
