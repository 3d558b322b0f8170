package listing

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

const maxShownBlocks = 16

// RequestCounter returns how many cases a phase sends, or zero if that is not known yet.
type RequestCounter func(*pb.Lane, *pb.Phase) int

// ShapeFinder returns what is known of a lane's workload, or nil if that is nothing yet.
type ShapeFinder func(*pb.Lane) *workloadpb.Shape

// Schedule writes what a plan will run.
func Schedule(to io.Writer, s *pb.Schedule, requests RequestCounter, shapeOf ShapeFinder, notes []string) error {
	t := render.NewTerminal(to)
	t.Say(scheduleSummary(s, requests, shapeOf))
	tables := page.Filled(scheduledArms(s), scheduledRoles(s), scheduledLanes(s, requests, shapeOf),
		scheduledGates(s), scheduledBlocks(s))
	for _, content := range tables {
		t.Table(content)
	}
	t.List("Notes", append(scheduleNotes(s), notes...))
	t.List("Warnings", s.Warnings)
	return t.Flush()
}

func scheduleSummary(s *pb.Schedule, requests RequestCounter, shapeOf ShapeFinder) string {
	perLaunch := make([]int, len(s.Lanes))
	nouns := make([]string, len(s.Lanes))
	bound := ""
	for i, lane := range s.Lanes {
		nouns[i] = text.WordsOfLoad(shapeOf(lane).GetMultiTurn()).Case
		if search.Follows(s.Lanes, lane) {
			continue
		}
		for _, phase := range lane.Phases {
			count := requests(lane, phase)
			perLaunch[i] += count
			// A plugin has not run yet, and each of its cases may be a conversation.
			if count == 0 || lane.Search != nil || len(lane.Workload.GetPlugin()) > 0 {
				bound = "at least "
			}
		}
	}
	launches := 0
	totals := map[string]int{}
	for _, block := range s.Blocks {
		launches += len(block.Incarnations)
		for _, lane := range block.Lanes {
			totals[nouns[lane]] += perLaunch[lane] * len(block.Incarnations)
		}
	}
	var cases []string
	for _, noun := range slices.Sorted(maps.Keys(totals)) {
		cases = append(cases, text.Count(totals[noun], noun))
	}
	return fmt.Sprintf("%s: %s, %s, %s; %s, %s, %s%s", s.Name,
		text.Count(len(s.Arms), "arm"), text.Count(len(s.Lanes), "lane"), text.Count(len(s.Gates), "gate"),
		text.Count(len(s.Blocks), "block"), text.Count(launches, "launch"), bound, strings.Join(cases, " and "))
}

func scheduledLanes(s *pb.Schedule, requests RequestCounter, shapeOf ShapeFinder) *page.Table {
	t := page.NewTable("Lanes", page.Text("lane", "load", "primary metric", "phases"))
	for _, lane := range s.Lanes {
		var phases []string
		for _, phase := range lane.Phases {
			phases = append(phases, phase.Name+" "+phaseSize(lane, requests(lane, phase)))
		}
		if last := len(phases) - 1; lane.Search != nil {
			phases[last] = scheduledProbes(lane, lane.Phases[last])
		}
		if search.Follows(s.Lanes, lane) {
			phases = []string{"shared with " + search.Sharing(s.Lanes, lane)[0].Name}
		}
		t.Add(lane.Name, load(lane, shapeOf(lane))+alongside(s, lane), lane.PrimaryMetric, strings.Join(phases, ", "))
	}
	return t
}

func phaseSize(lane *pb.Lane, requests int) string {
	switch {
	case requests > 0:
		return fmt.Sprint(requests)
	case lane.DurationUs > 0:
		return fmt.Sprint("for ", time.Duration(lane.DurationUs)*time.Microsecond)
	}
	return "(as the workload says)"
}

func scheduledBlocks(s *pb.Schedule) *page.Table {
	t := page.NewTable("Blocks", page.Figures("block"), page.Text("order", "launches", "lanes"))
	for _, block := range s.Blocks[:min(len(s.Blocks), maxShownBlocks)] {
		var order string
		var launches, lanes []string
		for _, i := range block.Incarnations {
			order += experiment.Letter(i.Arm)
			launches = append(launches, i.Name)
		}
		if len(block.Lanes) < len(s.Lanes) {
			for _, lane := range block.Lanes {
				lanes = append(lanes, s.Lanes[lane].Name)
			}
		}
		t.Add(fmt.Sprint(block.Number), order, strings.Join(launches, " "), strings.Join(lanes, " "))
	}
	if len(s.Blocks) > maxShownBlocks {
		t.Note = fmt.Sprintf("And %d more.", len(s.Blocks)-maxShownBlocks)
	}
	return t.Tidy()
}

func reasonsToStop(s *pb.Schedule) (reasons []string) {
	if experiment.GatesDecide(s) {
		reasons = append(reasons, "the gates are decided")
	}
	if s.GiveUp {
		reasons = append(reasons, "a decision is out of reach")
	}
	if s.PrecisionPercent > 0 {
		reasons = append(reasons, fmt.Sprintf("every primary interval is within ±%g%%", s.PrecisionPercent))
	}
	return reasons
}

func scheduleNotes(s *pb.Schedule) []string {
	notes := gangNotes(s)
	if s.MinRepeats < s.MaxRepeats {
		notes = append(notes, fmt.Sprintf("it stops once %s, after %d blocks at the earliest",
			strings.Join(reasonsToStop(s), ", or "), experiment.MinBlocks(s)))
	}
	if s.BlocksPerAgent > 0 {
		notes = append(notes, "the counts are for each matching agent")
	}
	if s.Together {
		notes = append(notes, "the arms of half a block are up at once, and take turns under load")
	}
	if s.Canary {
		notes = append(notes, fmt.Sprintf(
			"the canary adds up to %d untimed requests to each launch, with answers of up to %d tokens "+
				"(%d if the model thinks); 4 of them have a prompt as long as the plan's longest, up to %d tokens; "+
				"canary: false turns it off",
			canary.Requests, canary.AnswerTokens, canary.ThinkingTokens, canary.MaxPromptTokens))
	}
	if s.DiscardFirstLaunch {
		notes = append(notes, "each agent also launches each arm once, unmeasured")
	}
	if s.DropFailedArms {
		notes = append(notes, "a candidate that fails is dropped, and the others go on")
	}
	for _, accepted := range s.Accept {
		note := "it accepts the finding " + accepted.Code
		if accepted.Metric != "" {
			note += " on " + accepted.Metric
		}
		if accepted.Lane != "" {
			note += " in lane " + accepted.Lane
		}
		notes = append(notes, note)
	}
	return notes
}

func load(lane *pb.Lane, shape *workloadpb.Shape) string {
	words := text.WordsOfLoad(shape.GetMultiTurn())
	switch {
	case shape.GetTimed() && shape.SpanUs == 0:
		return text.Count(shape.Cases, "arrival") + " at once"
	case shape.GetTimed():
		span := time.Duration(shape.SpanUs) * time.Microsecond
		rate := figure.Quantity(document.Number(float64(shape.Cases)/span.Seconds()), "")
		return fmt.Sprintf("%d arrivals over %s, %s", shape.Cases, span, words.Rate(rate))
	case lane.Search != nil:
		return scheduledSearch(lane)
	case lane.Rate > 0:
		return words.Rate(fmt.Sprint(lane.Rate))
	case lane.Rounds > 0:
		return fmt.Sprintf("%s of %d", text.Count(lane.Rounds, "round"), max(1, lane.Concurrency))
	}
	return fmt.Sprint("concurrency ", max(1, lane.Concurrency))
}

func alongside(s *pb.Schedule, lane *pb.Lane) string {
	if others := experiment.Alongside(s.Lanes, lane); len(others) > 0 {
		return ", alongside " + strings.Join(others, " and ")
	}
	return ""
}

func scheduledArms(s *pb.Schedule) *page.Table {
	t := page.NewTable("Arms", page.Text("arm", "name", "server"))
	for i, arm := range s.Arms {
		if len(arm.Roles) == 0 {
			t.Add(experiment.Letter(i), arm.Name, credential.Hide(arm.Url+strings.Join(arm.Command, " ")))
		}
		for _, role := range arm.Roles {
			t.Add(experiment.Letter(i), arm.Name, role.Name+": "+credential.Hide(strings.Join(role.Command, " ")))
		}
	}
	return t
}

func scheduledGates(s *pb.Schedule) *page.Table {
	t := page.NewTable("Gates", page.Text("lane", "metric", "limit", "by", "severity"))
	for _, g := range s.Gates {
		limit := fmt.Sprintf("max_regression %g%%", g.GetMaxRegressionPercent())
		switch bound := g.Limit.(type) {
		case *pb.Gate_Min:
			limit = "min " + figure.Of(document.Number(bound.Min), g.Metric)
		case *pb.Gate_Max:
			limit = "max " + figure.Of(document.Number(bound.Max), g.Metric)
		}
		severity := ""
		if g.WarnOnly {
			severity = "warn"
		}
		t.Add(g.Lane, figure.Name(g.Stat, g.Metric), limit, g.By, severity)
	}
	return t.Tidy()
}

// scheduledSearch describes the load of a lane that has yet to search.
func scheduledSearch(lane *pb.Lane) string {
	if lane.Frontier != nil {
		return fmt.Sprintf("%g tokens/s a user, by search", lane.Frontier.Speed)
	}
	if lane.Search.OpenLoop {
		return "rate by search"
	}
	return "concurrency by search"
}

func scheduledProbes(lane *pb.Lane, measured *pb.Phase) string {
	probes := fmt.Sprintf("up to %d probes", search.MaxProbes)
	switch {
	case lane.Search.PerStream > 0:
		return fmt.Sprintf("%s, with trials of %d a stream", probes, lane.Search.PerStream)
	case measured.Requests > 0:
		return fmt.Sprintf("%s, with trials of %d", probes, measured.Requests)
	}
	return probes
}
