package plans

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/invopop/jsonschema"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	searchWord = "search"
	// minProbeRequests leaves a probe something to judge after its first fifth.
	minProbeRequests = 16
)

// loadLevels is one level of load, a list of them, or the word search.
type loadLevels[T any] struct {
	listed   several[T]
	searched bool
}

func (s *loadLevels[T]) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	for _, item := range n.OneOrMore() {
		item = d.Resolve(item)
		if item.Kind != decoder.Scalar {
			continue
		}
		word := d.Fill(item)
		switch _, near := text.Nearest(word, []string{searchWord}); {
		case near && word != searchWord:
			d.FaultAt(item, "expected a number, found %q; did you mean %q?", word, searchWord)
		case near && n.Kind == decoder.List:
			d.FaultAt(item, "a search finds its own levels, so the word stands alone, outside a list")
		case !near:
			continue
		}
		s.searched = true
		return
	}
	s.listed.DecodeYAML(d, n)
}

func (loadLevels[T]) schema() *jsonschema.Schema {
	levels := oneOrList(schemaOf(reflect.TypeFor[T]()))
	levels.AnyOf = append(levels.AnyOf, oneOf([]string{searchWord}))
	return levels
}

func (spec *laneSpec) searches() bool {
	return spec.Rate.searched || spec.Concurrency.searched || spec.hasFrontier()
}

// checkSearch finds what a search lacks, and the keys that would have no effect on it.
func (l *loader) checkSearch(spec *laneSpec) {
	l.checkFrontier(spec)
	if !spec.searches() {
		return
	}
	if !l.Given(&spec.SLO) && !spec.hasFrontier() {
		l.Lacks(spec, "a search finds the highest load that meets an slo, and the lane has none; "+
			"add one, such as slo: {ttft: 2s, tpot: 50ms}")
	}
	tolerance := "a search overloads its server, so every failure is a miss of the slo; its attainment tolerates them"
	if spec.hasFrontier() {
		tolerance = "a frontier overloads its server, and counts a failed request as one that missed its speed"
	}
	l.forbid("a search sizes its probes by requests", &spec.Duration, &spec.Rounds)
	l.forbid("a search runs once in a launch; add blocks for more evidence", &spec.Iterations)
	l.forbid("a search sets its own load, and takes no cap", &spec.MaxInFlight)
	l.forbid(tolerance, &spec.MaxFailures)
	l.forbid("each launch sends probes of its own in a search; ask for equal in a lane with a fixed load", &spec.Equal)
	if slices.Contains(spec.Cache, replayMode) {
		l.Fault(&spec.Cache, "replay needs a fixed load, not a search")
	}
	if spec.scrapesEachRequest() {
		l.Fault(&spec.Scrape, scrapeNeedsOneStream)
	}
	if l.Given(&spec.Requests.total) && spec.Requests.total < minProbeRequests {
		l.Fault(&spec.Requests.total, "a probe needs at least %d requests", minProbeRequests)
	}
}

// setSearch makes a lane search, if its plan says so.
func (l *loader) setSearch(lane *pb.Lane, spec *laneSpec) {
	if !spec.searches() {
		return
	}
	lane.Search = &pb.Search{OpenLoop: spec.Rate.searched, PerStream: uint32(spec.Requests.PerStream)}
	if spec.hasFrontier() {
		l.setFrontierMetric(lane, spec)
	} else if !l.Given(&spec.PrimaryMetric) {
		lane.PrimaryMetric = metric.Capacity.Name
	}
}

// whyNotInSearch says why a lane that searches cannot be judged by a metric, if it cannot.
func whyNotInSearch(m *metric.Metric, lane *pb.Lane) string {
	instead := metric.Capacity
	compares := m.ComparesAtCapacity()
	if lane.Frontier != nil {
		instead = metric.OutputTPS
		compares = compares && !m.NeedsSLO
	}
	if compares {
		return ""
	}
	return fmt.Sprintf("each launch of lane %s ends at a load of its own, so %s does not compare; "+
		"use %s, or a lane with a fixed load", lane.Name, m.Name, instead.Name)
}
