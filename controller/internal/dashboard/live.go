package dashboard

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxLiveBlocks keeps the page's cost the same for a fleet of any size.
const maxLiveBlocks = 4

// liveBlock is the time axis of the launches that a block has up.
type liveBlock struct {
	*pb.Attempt
	Launches string
	Charts   template.HTML
}

// liveBlocks takes the running blocks that the page lists first, so that its pager leads to any other.
func (d dashboard) liveBlocks(snapshot *pb.Snapshot, listed []*pb.Attempt) (blocks []liveBlock, err error) {
	for _, attempt := range slices.Concat(listed, snapshot.Attempts) {
		isShown := func(b liveBlock) bool { return b.Attempt == attempt }
		if !experiment.IsOpen(attempt) || len(blocks) == maxLiveBlocks || slices.ContainsFunc(blocks, isShown) {
			continue
		}
		tracks := d.tracksOf(snapshot.Schedule, attempt)
		if len(tracks) == 0 {
			continue
		}
		var names []string
		for _, track := range tracks {
			names = append(names, track.Name)
		}
		charts, err := render.TimeCharts(report.TimeCard(tracks, "seconds under load"))
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, liveBlock{Attempt: attempt, Launches: strings.Join(names, ", "), Charts: charts})
	}
	return blocks, nil
}

func (d dashboard) tracksOf(schedule *pb.Schedule, attempt *pb.Attempt) (tracks []report.Track) {
	planned := experiment.LogOwners(schedule, attempt)
	for _, launch := range d.Experiments.Live(attempt.Key) {
		at := slices.IndexFunc(planned, func(spec *pb.Incarnation) bool { return spec.Name == launch.Name })
		if at < 0 || len(tracks) == chart.Colours {
			continue
		}
		arm := planned[at].Arm
		tracks = append(tracks, report.Track{
			Timeline: launch.Timeline, Name: fmt.Sprintf("%s (%s)", schedule.Arms[arm].Name, launch.Name),
			Colour: int(arm) % chart.Colours,
		})
	}
	return tracks
}
