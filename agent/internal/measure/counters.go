package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// seenCounters names an arm's own pages, or those of one of its roles.
type seenCounters struct {
	arm  uint32
	role string
}

// startScraping finds the pages, and returns what to do about those that give no figures.
func (s *Session) startScraping(ctx context.Context) (notices []*pb.Notice) {
	if len(s.roles) == 0 || len(s.Endpoints.Metrics) > 0 {
		if missing := s.findOwnCounters(ctx); missing != "" {
			notices = append(notices,
				finding.NoCounters.Notice("the figures from the server's counters are null; "+missing))
		}
	}
	for _, missing := range s.findRoleCounters(ctx) {
		notices = append(notices, finding.NoCounters.Notice("some figures from counters are null; "+missing))
	}
	if slices.ContainsFunc(s.scrapers, func(each *scrape.Scraper) bool { return len(each.Idle) > 0 }) {
		// The probes must have been counted before the first phase begins.
		s.forgetOtherRequests(ctx)
	}
	if !s.discarded {
		s.findGauges(ctx)
	}
	return notices
}

// findOwnCounters says why the server gives no figures, and what to do. It is empty where it does, or none were due.
func (s *Session) findOwnCounters(ctx context.Context) (missing string) {
	key := seenCounters{arm: s.Launch.Arm}
	scraper := &scrape.Scraper{
		Get: s.server.Get, Peek: s.server.Peeker(),
		Expected: len(s.Endpoints.Metrics) > 0 || s.block.countersSeen[key],
	}
	advice := "name them under counters"
	scraper.Addresses = s.Endpoints.Metrics
	if len(scraper.Addresses) == 0 {
		scraper.Addresses, advice = s.server.MetricsPages(ctx)
	}
	scraper.Idle = scraper.Sample(ctx)
	scraper.Names = s.server.CounterNames(scraper.Idle.Has)
	s.scrapers = append(s.scrapers, scraper)
	s.block.countersSeen[key] = s.block.countersSeen[key] || len(scraper.Idle) > 0

	why := scraper.Absence()
	switch {
	case advice == "" || scraper.HasRoles():
		return ""
	case len(scraper.Addresses) == 0:
		return advice
	case why != "":
		return fmt.Sprintf("%s (%s)", advice, why)
	case len(scraper.Idle) > 0 && len(s.Endpoints.WorkCounters) == 0:
		return "its pages have none that a known engine has; " + advice
	}
	return ""
}

// forgetOtherRequests reads the counters afresh, after requests that belong to no phase of this launch.
func (s *Session) forgetOtherRequests(ctx context.Context) { s.scrapers.Settle(ctx, scrape.Work{}) }

// chooseScraping reads the counters between requests where the plan asks for it, and where two lanes take turns on one
// stream: nothing else tells a replay's counters from its twin's.
func (s *Session) chooseScraping(run *phaseRun) {
	hasTwin := len(run.load.Lanes) > 1 && slices.ContainsFunc(s.scrapers, (*scrape.Scraper).HasRoles)
	run.scrapesEachRequest = run.measured && run.lane.ScrapeEachRequest || hasTwin && run.load.Streams == 1
	if hasTwin && !run.scrapesEachRequest {
		run.notices = append(run.notices, finding.NoCounters.Notice("the figures from the server's counters are null, "+
			"since the cold and the warm requests of a replay overlap; use concurrency: 1, or cache: [cold, warm]"))
	}
}

// scrapeAfter returns the changes since the last request.
func (s *Session) scrapeAfter(ctx context.Context, row *pb.Row) *pb.Counters {
	defer s.closeCalls()
	return s.scrapers.Settle(ctx, workOf(row))
}

// ofRow leaves the replicas' counters to the phase.
func (s *Session) ofRow(changes *pb.Counters, row *pb.Row) *pb.Counters {
	if len(changes.GetReplicas()) == 0 {
		return changes
	}
	arm := s.ofArm(changes, workOf(row))
	arm.Replicas = nil
	return arm
}

func (s *Session) readCounters(ctx context.Context, run *phaseRun) {
	var work scrape.Work
	for lane, tally := range run.tallies {
		work.Add(tally.work)
		tally.counters = s.ofArm(tally.counters, tally.work)
		run.tallies[lane] = tally
	}
	if !run.scrapesEachRequest {
		run.counters = s.ofArm(s.scrapers.Settle(ctx, work), work)
	}
	for _, scraper := range s.scrapers {
		for _, problem := range scraper.TakeProblems() {
			run.notices = append(run.notices, finding.CountersVanished.Notice(problem))
		}
	}
}

func workOf(row *pb.Row) scrape.Work {
	if !row.Ok {
		return scrape.Work{}
	}
	return scrape.Work{Requests: 1, OutputTokens: float64(row.GetCompletionTokens())}
}
