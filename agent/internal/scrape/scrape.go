// Package scrape finds how a server's Prometheus counters changed. A counter that is missing is unknown, not zero.
package scrape

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxPatience = 2 * time.Second
	// quietTime is how long counters must stand still when none of them can confirm that all work has been counted.
	quietTime = 20 * time.Millisecond
)

// Scraper reads one server.
type Scraper struct {
	Get       func(ctx context.Context, address string) ([]byte, error)
	Addresses []string
	// Roles gives a counter's name by its role, and Work the name patterns that count as work.
	Roles map[string]string
	Work  []string
	// ZeroRoles are at zero while their counter is missing.
	ZeroRoles []string
	// Expected is set where the pages should answer: the plan lists them, or an earlier launch had them.
	Expected bool

	// hadCounters holds the addresses that have given some.
	hadCounters map[string]bool
	problems    []string
	// absence is the latest failure of a page that never had counters.
	absence error
	// impatient is set once a wait has run out, so that a counter which never catches up is not waited for again.
	impatient bool
}

// Sample returns the counters, or nil if there are none, or if any page fails or has lost its own.
func (s *Scraper) Sample(ctx context.Context) Sample {
	total := Sample{}
	complete := true
	for _, address := range s.Addresses {
		counters, err := s.readPage(ctx, address)
		if err != nil {
			complete = false
			if s.Expected || s.hadCounters[address] {
				s.noteProblem("the counters of %s cannot be read: %v", address, err)
			} else {
				s.absence = err
			}
		}
		// The processes of one arm count as one server.
		addTo(total, counters)
	}
	if !complete || len(total) == 0 {
		return nil
	}
	return total
}

func (s *Scraper) readPage(ctx context.Context, address string) (Sample, error) {
	page, err := s.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	counters, err := parsePage(page)
	if err != nil {
		return nil, fmt.Errorf("%w; the page begins %.200q", err, page)
	}
	if len(counters) == 0 && s.hadCounters[address] {
		return nil, fmt.Errorf("the page has none any more: %.200q", page)
	}
	if s.hadCounters == nil {
		s.hadCounters = map[string]bool{}
	}
	s.hadCounters[address] = len(counters) > 0
	return counters, nil
}

// maxProblems bounds what one phase reports, since a page may answer differently each time.
const maxProblems = 8

func (s *Scraper) noteProblem(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if len(s.problems) < maxProblems && !slices.Contains(s.problems, problem) {
		s.problems = append(s.problems, problem)
	}
}

// TakeProblems says which counters went missing since the last call, and how.
func (s *Scraper) TakeProblems() []string {
	problems := s.problems
	s.problems = nil
	if len(problems) == 0 && s.Expected && !s.anyCounters() {
		return []string{s.pages() + " answered with no counters"}
	}
	return problems
}

// Absence says why a server that was not expected to has given no counters. It is empty if it has some.
func (s *Scraper) Absence() string {
	switch {
	case s.Expected || len(s.Addresses) == 0 || s.anyCounters():
		return ""
	case s.absence != nil:
		return s.absence.Error()
	}
	return s.pages() + " answered with no counters"
}

func (s *Scraper) anyCounters() bool {
	return slices.Contains(slices.Collect(maps.Values(s.hadCounters)), true)
}

func (s *Scraper) pages() string { return strings.Join(s.Addresses, " and ") }

// noteLostRoles notes the counters that played a role before, and are gone or have fallen since.
func (s *Scraper) noteLostRoles(before, after Sample) {
	earlier, later := before.byName(), after.byName()
	for _, name := range slices.Sorted(maps.Values(s.Roles)) {
		for _, suffix := range []string{"", "_total", "_sum"} {
			was, existed := earlier[name+suffix]
			now, exists := later[name+suffix]
			switch {
			case existed && !exists:
				s.noteProblem("%s no longer gives the counter %s", s.pages(), name)
			case now < was:
				s.noteProblem("the counter %s of %s fell, as after a restart", name, s.pages())
			}
		}
	}
}

// Work is what the client saw the server do between two samples.
type Work struct{ Requests, OutputTokens float64 }

// Add counts more work in.
func (w *Work) Add(more Work) {
	w.Requests += more.Requests
	w.OutputTokens += more.OutputTokens
}

// Settle waits until the counters have taken in the work done since before. It returns them, and how they changed.
func (s *Scraper) Settle(ctx context.Context, before Sample, done Work) (Sample, *pb.Counters) {
	after, changes := s.awaitSettled(ctx, before, done)
	if after != nil {
		s.noteLostRoles(before, after)
	}
	return after, changes
}

func (s *Scraper) awaitSettled(ctx context.Context, before Sample, done Work) (Sample, *pb.Counters) {
	var previous Sample
	deadline := time.Now().Add(maxPatience)
	stillSince := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		now := s.Sample(ctx)
		if now == nil || before == nil {
			return now, nil
		}
		changes := s.changes(before, now)
		if changes == nil {
			return now, nil
		}
		state := settling{still: maps.Equal(now, previous)}
		if !state.still {
			stillSince = time.Now()
		}
		state.quiet = time.Since(stillSince) >= quietTime
		state.caughtUp, state.confirmable = caughtUp(changes, done)
		if state.settled() {
			return now, changes
		}
		if time.Now().After(deadline) || s.impatient && state.nearlySettled() {
			changes.Unsettled = true
			s.impatient = true
			return now, changes
		}
		previous = now
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(pause):
		}
	}
}

// settling describes the counters at one look.
type settling struct {
	// still is set if they equal the last look's, and quiet if they have for quietTime.
	still, quiet bool
	// confirmable is set if some counter tells whether they have caught up with the work.
	confirmable, caughtUp bool
}

func (s settling) settled() bool {
	if s.confirmable {
		return s.still && s.caughtUp
	}
	return s.still && s.quiet
}

func (s settling) nearlySettled() bool { return s.quiet || s.caughtUp }

func caughtUp(changes *pb.Counters, done Work) (reached, known bool) {
	if counted, ok := changes.Roles[metric.RoleRequests]; ok {
		return counted >= done.Requests, true
	}
	if counted, ok := changes.Roles[metric.RoleOutputTokens]; ok && done.OutputTokens > 0 {
		return counted >= done.OutputTokens, true
	}
	return false, false
}
