// Package scrape finds how a server's Prometheus counters changed. A counter that is missing is unknown, not zero.
package scrape

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

// Scraper reads one server.
type Scraper struct {
	// Get reads a page between requests, and Peek beside them.
	Get, Peek func(ctx context.Context, address string) ([]byte, error)
	Addresses []string
	Names     dialect.Counters
	// Expected is set where the pages should answer: the plan lists them, or an earlier launch had them.
	Expected bool

	// Replica and Role are set where the server is one replica of a deployment.
	Replica, Role string
	// Idle is the reading that the next changes count from. Settle renews it.
	Idle Sample

	// latest holds the last counters that each page gave.
	latest   Sample
	problems []string
	// absence is the latest failure of a page that never had counters.
	absence error
	// impatient is set once a wait has run out, so that a counter which never catches up is not waited for again.
	impatient bool
}

// Sample returns the counters of the pages that give some.
func (s *Scraper) Sample(ctx context.Context) Sample {
	sample := Sample{}
	for _, address := range s.Addresses {
		counters, err := s.readPage(ctx, address)
		switch {
		case err != nil && (s.Expected || s.latest[address] != nil):
			s.noteProblem("the counters of %s cannot be read: %v", address, err)
		case err != nil:
			s.absence = err
		case len(counters) > 0:
			sample[address] = counters
		}
	}
	if s.latest == nil {
		s.latest = Sample{}
	}
	maps.Copy(s.latest, sample)
	return sample
}

func (s *Scraper) readPage(ctx context.Context, address string) (values, error) {
	page, err := s.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	counters, err := parsePage(page)
	if err != nil {
		return nil, fmt.Errorf("%w; the page begins %.200q", err, page)
	}
	if len(counters) == 0 && s.latest[address] != nil {
		return nil, fmt.Errorf("the page has none any more: %.200q", page)
	}
	return counters, nil
}

// maxProblems bounds what one phase reports, since a page may answer differently each time.
const maxProblems = 8

func (s *Scraper) noteProblem(format string, args ...any) {
	problem := s.named(fmt.Sprintf(format, args...))
	if len(s.problems) < maxProblems && !slices.Contains(s.problems, problem) {
		s.problems = append(s.problems, problem)
	}
}

func (s *Scraper) named(problem string) string {
	if s.Replica == "" {
		return problem
	}
	return s.Replica + ": " + problem
}

// HasRoles reports whether the pages have a counter that gives a figure.
func (s *Scraper) HasRoles() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Names.Roles)), s.Idle.Has)
}

// TakeProblems says which counters went missing since the last call, and how.
func (s *Scraper) TakeProblems() []string {
	problems := s.problems
	s.problems = nil
	if len(problems) == 0 && s.Expected && len(s.latest) == 0 {
		return []string{s.named(s.pages() + " answered with no counters")}
	}
	return problems
}

// Absence says why a server that was not expected to has given no counters. It is empty if it has some.
func (s *Scraper) Absence() string {
	switch {
	case s.Expected || len(s.Addresses) == 0 || len(s.latest) > 0:
		return ""
	case s.absence != nil:
		return s.absence.Error()
	}
	return s.pages() + " answered with no counters"
}

func (s *Scraper) pages() string { return strings.Join(s.Addresses, " and ") }

// fell reports whether a counter with a role is lower than at a page's last reading. It notes that, and any loss.
func (s *Scraper) fell(address string, before, after values) (fell bool) {
	if after == nil {
		return false
	}
	for _, name := range slices.Sorted(maps.Values(s.Names.Roles)) {
		later := after.selected(name)
		for part, was := range before.selected(name) {
			switch now, exists := later[part]; {
			case !exists:
				s.noteProblem("%s no longer gives the counter %s", address, name)
			case now < was && !fell:
				fell = true
				s.noteProblem("the counters of %s fell: the server restarted, or a router passes on the page of one "+
					"worker at a time; behind a router, list the workers' pages under metrics", address)
			}
		}
	}
	return fell
}
