package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxShownBlocks = 16

// Schedule writes what a plan will run. requests returns how many cases a phase sends, or zero if that is not known yet.
func Schedule(to io.Writer, s *pb.Schedule, requests func(*pb.Lane, *pb.Phase) int, notes []string) error {
	lanes, perLaunch, uncounted := newTable("Lanes", "lane", "load", "primary metric", "phases"), make([]int, len(s.Lanes)), ""
	for i, lane := range s.Lanes {
		var phases []string
		for _, phase := range lane.Phases {
			count := requests(lane, phase)
			size := fmt.Sprint(count)
			if perLaunch[i] += count; count == 0 {
				size, uncounted = "(as the workload says)", "at least "
			}
			if count == 0 && lane.DurationUs > 0 {
				size = fmt.Sprint("for ", time.Duration(lane.DurationUs)*time.Microsecond)
			}
			phases = append(phases, phase.Name+" "+size)
		}
		lanes.add(lane.Name, load(lane), lane.PrimaryMetric, strings.Join(phases, ", "))
	}
	blocks, launches, total := newTable("Blocks", "block", "order", "incarnations", "lanes"), 0, 0
	for _, block := range s.Blocks {
		var order string
		var names, laneNames []string
		for _, i := range block.Incarnations {
			order, names = order+experiment.Letter(i.Arm), append(names, i.Name)
		}
		for _, lane := range block.Lanes {
			if total += perLaunch[lane] * len(names); len(block.Lanes) < len(s.Lanes) {
				laneNames = append(laneNames, s.Lanes[lane].Name)
			}
		}
		if launches += len(names); block.Number <= maxShownBlocks {
			blocks.add(fmt.Sprint(block.Number), order, strings.Join(names, " "), strings.Join(laneNames, " "))
		}
	}
	if len(s.Blocks) > maxShownBlocks {
		blocks.Note = fmt.Sprintf("And %d more.", len(s.Blocks)-maxShownBlocks)
	}
	t := NewTerminal(to)
	t.Say(fmt.Sprintf("%s: %s, %s, %s; %s, %s, %s%s", s.Name, text.Count(len(s.Arms), "arm"), text.Count(len(s.Lanes), "lane"),
		text.Count(len(s.Gates), "gate"), text.Count(len(s.Blocks), "block"), text.Count(launches, "launch"), uncounted, text.Count(total, "request")))
	for _, content := range filled(scheduledArms(s), lanes, scheduledGates(s), blocks.tidy()) {
		t.Table(content)
	}
	t.List("Notes", append(scheduleNotes(s), notes...))
	t.List("Warnings", s.Warnings)
	return t.Flush()
}

func scheduleNotes(s *pb.Schedule) (notes []string) {
	if s.MinRepeats < s.MaxRepeats {
		notes = append(notes, fmt.Sprintf("it stops once the gates are decided, after %d blocks at the earliest", len(s.Blocks)/int(s.MaxRepeats)*int(s.MinRepeats)))
	}
	if s.BlocksPerAgent > 0 {
		notes = append(notes, "the counts are for each matching agent")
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

func load(lane *pb.Lane) string {
	switch {
	case lane.Rate > 0:
		return fmt.Sprintf("%g requests/s", lane.Rate)
	case lane.Rounds > 0:
		return fmt.Sprintf("%s of %d", text.Count(lane.Rounds, "round"), max(1, lane.Concurrency))
	}
	return fmt.Sprint("concurrency ", max(1, lane.Concurrency))
}

func scheduledArms(s *pb.Schedule) *Table {
	t := newTable("Arms", "arm", "name", "server")
	for i, arm := range s.Arms {
		t.add(experiment.Letter(i), arm.Name, arm.Url+strings.Join(arm.Command, " "))
	}
	return t
}

func scheduledGates(s *pb.Schedule) *Table {
	t := newTable("Gates", "lane", "metric", "limit", "by", "severity")
	for _, g := range s.Gates {
		limit := fmt.Sprintf("max_regression %g%%", g.GetMaxRegressionPercent())
		switch bound := g.Limit.(type) {
		case *pb.Gate_Min:
			limit = "min " + valueOf(document.Number(bound.Min), g.Metric)
		case *pb.Gate_Max:
			limit = "max " + valueOf(document.Number(bound.Max), g.Metric)
		}
		severity := ""
		if g.WarnOnly {
			severity = "warn"
		}
		t.add(g.Lane, statOf(g.Stat, g.Metric), limit, g.By, severity)
	}
	return t.tidy()
}
