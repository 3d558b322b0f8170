package block

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (i *incarnation) startScraping(ctx context.Context) {
	i.scraper = &scrape.Scraper{Get: i.server.Get, Expected: len(i.arm.Metrics) > 0 || i.countersSeen[i.Arm]}
	i.scraper.Addresses, i.countersAdvice = i.server.MetricsPages(ctx)
	i.counters = i.scraper.Sample(ctx)
	i.scraper.Names = i.server.CounterNames(i.counters.Has)
	if len(i.counters) > 0 {
		i.countersSeen[i.Arm] = true
		// The probes must have been counted before the first phase begins.
		i.counters, _ = i.scraper.Settle(ctx, i.counters, scrape.Work{})
	}
}

// missingCounters says why the server gives no figures, and what to do. It is empty where it does, or none were due.
func (i *incarnation) missingCounters() string {
	why := i.scraper.Absence()
	switch {
	case i.countersAdvice == "" || i.hasCounterRoles():
		return ""
	case len(i.scraper.Addresses) == 0:
		return i.countersAdvice
	case why != "":
		return fmt.Sprintf("%s (%s)", i.countersAdvice, why)
	case len(i.counters) > 0 && len(i.arm.WorkCounters) == 0:
		return "its pages have none that a known engine has; " + i.countersAdvice
	}
	return ""
}

func (i *incarnation) hasCounterRoles() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(i.scraper.Names.Roles)), i.counters.Has)
}

// chooseScraping reads the counters between requests where the plan asks for it, and where two lanes take turns on one
// stream: nothing else tells a replay's counters from its twin's.
func (i *incarnation) chooseScraping(run *phaseRun) {
	hasTwin := len(run.load.Lanes) > 1 && i.hasCounterRoles()
	run.scrapesEachRequest = run.measured && run.lane.ScrapeEachRequest || hasTwin && run.load.Streams == 1
	if hasTwin && !run.scrapesEachRequest {
		run.notices = append(run.notices, finding.NoCounters.Notice("the figures from the server's counters are null, "+
			"since the cold and the warm requests of a replay overlap; use concurrency: 1, or cache: [cold, warm]"))
	}
}

// scrapeAfter returns the changes since the last request.
func (i *incarnation) scrapeAfter(ctx context.Context, row *pb.Row) (changes *pb.Counters) {
	i.counters, changes = i.scraper.Settle(ctx, i.counters, workOf(row))
	i.server.CloseIdle()
	return changes
}

func (i *incarnation) readCounters(ctx context.Context, run *phaseRun) {
	if !run.scrapesEachRequest {
		var work scrape.Work
		for _, tally := range run.tallies {
			work.Add(tally.work)
		}
		i.counters, run.counters = i.scraper.Settle(ctx, i.counters, work)
	}
	for _, problem := range i.scraper.TakeProblems() {
		run.notices = append(run.notices, finding.CountersVanished.Notice(problem))
	}
	run.notices = i.tidy(run.notices)
}

func workOf(row *pb.Row) scrape.Work {
	if !row.Ok {
		return scrape.Work{}
	}
	return scrape.Work{Requests: 1, OutputTokens: float64(row.GetCompletionTokens())}
}
