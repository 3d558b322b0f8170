package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s *Session) startScraping(ctx context.Context) {
	expected := len(s.Endpoints.Metrics) > 0 || s.block.countersSeen[s.Launch.Arm]
	s.scraper = &scrape.Scraper{Get: s.server.Get, Expected: expected}
	s.scraper.Addresses, s.countersAdvice = s.server.MetricsPages(ctx)
	s.counters = s.scraper.Sample(ctx)
	s.scraper.Names = s.server.CounterNames(s.counters.Has)
	if len(s.counters) > 0 {
		s.block.countersSeen[s.Launch.Arm] = true
		// The probes must have been counted before the first phase begins.
		s.forgetOtherRequests(ctx)
	}
}

// forgetOtherRequests reads the counters afresh, after requests that belong to no phase of this launch.
func (s *Session) forgetOtherRequests(ctx context.Context) {
	if s.counters != nil {
		s.counters, _ = s.scraper.Settle(ctx, s.counters, scrape.Work{})
	}
}

// missingCounters says why the server gives no figures, and what to do. It is empty where it does, or none were due.
func (s *Session) missingCounters() string {
	why := s.scraper.Absence()
	switch {
	case s.countersAdvice == "" || s.hasCounterRoles():
		return ""
	case len(s.scraper.Addresses) == 0:
		return s.countersAdvice
	case why != "":
		return fmt.Sprintf("%s (%s)", s.countersAdvice, why)
	case len(s.counters) > 0 && len(s.Endpoints.WorkCounters) == 0:
		return "its pages have none that a known engine has; " + s.countersAdvice
	}
	return ""
}

func (s *Session) hasCounterRoles() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.scraper.Names.Roles)), s.counters.Has)
}

// chooseScraping reads the counters between requests where the plan asks for it, and where two lanes take turns on one
// stream: nothing else tells a replay's counters from its twin's.
func (s *Session) chooseScraping(run *phaseRun) {
	hasTwin := len(run.load.Lanes) > 1 && s.hasCounterRoles()
	run.scrapesEachRequest = run.measured && run.lane.ScrapeEachRequest || hasTwin && run.load.Streams == 1
	if hasTwin && !run.scrapesEachRequest {
		run.notices = append(run.notices, finding.NoCounters.Notice("the figures from the server's counters are null, "+
			"since the cold and the warm requests of a replay overlap; use concurrency: 1, or cache: [cold, warm]"))
	}
}

// scrapeAfter returns the changes since the last request.
func (s *Session) scrapeAfter(ctx context.Context, row *pb.Row) (changes *pb.Counters) {
	s.counters, changes = s.scraper.Settle(ctx, s.counters, workOf(row))
	s.server.CloseIdle()
	return changes
}

func (s *Session) readCounters(ctx context.Context, run *phaseRun) {
	if !run.scrapesEachRequest {
		var work scrape.Work
		for _, tally := range run.tallies {
			work.Add(tally.work)
		}
		s.counters, run.counters = s.scraper.Settle(ctx, s.counters, work)
	}
	for _, problem := range s.scraper.TakeProblems() {
		run.notices = append(run.notices, finding.CountersVanished.Notice(problem))
	}
}

func workOf(row *pb.Row) scrape.Work {
	if !row.Ok {
		return scrape.Work{}
	}
	return scrape.Work{Requests: 1, OutputTokens: float64(row.GetCompletionTokens())}
}
