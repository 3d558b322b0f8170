package scrape

import (
	"context"
	"maps"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxPatience = 2 * time.Second
	// quietTime is how long counters must stand still when none of them can confirm that all work has been counted.
	quietTime = 20 * time.Millisecond
)

// Work is what the client saw the server do between two samples.
type Work struct{ Requests, OutputTokens float64 }

// Add counts more work in.
func (w *Work) Add(more Work) {
	w.Requests += more.Requests
	w.OutputTokens += more.OutputTokens
}

// Settle waits until the counters have taken in the work done since before. It returns them, and how they changed.
func (s *Scraper) Settle(ctx context.Context, before Sample, done Work) (Sample, *pb.Counters) {
	before = maps.Clone(before)
	latest := before
	var previous *pb.Counters
	deadline := time.Now().Add(maxPatience)
	stillSince := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		now := s.Sample(ctx)
		maps.DeleteFunc(before, func(address string, _ values) bool {
			return s.fell(address, latest[address], now[address])
		})
		changes := s.changes(before, now)
		if changes == nil {
			return now, nil
		}
		state := settling{still: previous != nil && isSame(previous, changes)}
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
		latest = now
		previous = changes
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(pause):
		}
	}
}

// isSame compares only the counters that give a figure. Others may move for ever, as a count of the scrapes does.
func isSame(a, b *pb.Counters) bool {
	return maps.Equal(a.Roles, b.Roles) && maps.Equal(a.Work, b.Work)
}

// settling describes the counters at one reading.
type settling struct {
	// still is set if they equal the last reading's, and quiet if they have for quietTime.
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
