package scrape

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxPatience = 2 * time.Second
	// quietTime is how long counters must stand still when none of them can confirm that all work has been counted.
	quietTime = 20 * time.Millisecond
	// partQuietTime is the same where some role has counted only a part of the work, which may be all that it got.
	partQuietTime = 100 * time.Millisecond
)

// Work is what the client saw the server do between two samples.
type Work struct{ Requests, OutputTokens float64 }

// Add counts more work in.
func (w *Work) Add(more Work) {
	w.Requests += more.Requests
	w.OutputTokens += more.OutputTokens
}

// Group is the servers that take a launch's load between them: one, or the replicas of a deployment's roles.
type Group []*Scraper

// Read renews the reading that the next changes count from.
func (g Group) Read(ctx context.Context) {
	g.each(func(_ int, s *Scraper) { s.Idle = s.Sample(ctx) })
}

func (g Group) each(do func(int, *Scraper)) {
	var all sync.WaitGroup
	for i, s := range g {
		all.Go(func() { do(i, s) })
	}
	all.Wait()
}

// Settle waits until the counters have taken in the work done since the last reading, and returns how they changed.
// Those of replicas are only in the result's Replicas. It is nil where no server gives any.
func (g Group) Settle(ctx context.Context, done Work) *pb.Counters {
	before := make([]Sample, len(g))
	for i, s := range g {
		before[i] = maps.Clone(s.Idle)
	}
	var previous []*pb.Counters
	deadline := time.Now().Add(maxPatience)
	stillSince := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		changes := make([]*pb.Counters, len(g))
		g.each(func(i int, s *Scraper) { changes[i] = s.changesSince(ctx, before[i]) })
		total := g.gather(changes)
		if total == nil {
			return nil
		}
		state := settling{still: previous != nil && slices.EqualFunc(previous, changes, isSame)}
		if !state.still {
			stillSince = time.Now()
		}
		state.stillFor = time.Since(stillSince)
		state.progress = g.progress(changes, done)
		if state.settled() {
			return total
		}
		if time.Now().After(deadline) || g[0].impatient && state.nearlySettled() {
			total.Unsettled = true
			g[0].impatient = true
			return total
		}
		previous = changes
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// changesSince takes a new reading. It removes from before the pages whose counters have fallen.
func (s *Scraper) changesSince(ctx context.Context, before Sample) *pb.Counters {
	now := s.Sample(ctx)
	maps.DeleteFunc(before, func(address string, _ values) bool {
		return s.fell(address, s.Idle[address], now[address])
	})
	s.Idle = now
	return s.changes(before, now)
}

func (g Group) gather(changes []*pb.Counters) (total *pb.Counters) {
	for i, s := range g {
		switch {
		case changes[i] == nil:
		case s.Replica == "":
			total = Add(total, changes[i])
		default:
			total = Add(total, &pb.Counters{Replicas: map[string]*pb.Counters{s.Replica: changes[i]}})
		}
	}
	return total
}

// isSame compares only the counters that give a figure. Others may move for ever, as a count of the scrapes does.
func isSame(a, b *pb.Counters) bool {
	return maps.Equal(a.GetRoles(), b.GetRoles()) && maps.Equal(a.GetWork(), b.GetWork())
}

// settling describes the counters at one reading.
type settling struct {
	// still is set if they equal the last reading's.
	still    bool
	stillFor time.Duration
	// progress holds the share of the work that each role has counted, for those that have a counter which tells.
	progress []float64
}

// caughtUp holds where every role has counted all the work, as prefill and decode each do.
func (s settling) caughtUp() bool { return len(s.progress) > 0 && slices.Min(s.progress) >= 1 }

// countedTogether holds too where roles divide the requests between them. Its margin is for rounding.
func (s settling) countedTogether() bool { return floats.Sum(s.progress) > 1-1e-9 }

func (s settling) settled() bool {
	if len(s.progress) == 0 {
		return s.still && s.stillFor >= quietTime
	}
	return s.still && (s.caughtUp() || s.countedTogether() && s.stillFor >= partQuietTime)
}

func (s settling) nearlySettled() bool {
	return s.stillFor >= quietTime && !s.countedTogether() || s.caughtUp()
}

func (g Group) progress(changes []*pb.Counters, done Work) (shares []float64) {
	byRole := map[string]*pb.Counters{}
	for i, s := range g {
		byRole[s.Role] = Add(byRole[s.Role], changes[i])
	}
	for _, counters := range byRole {
		if share, known := done.ShareIn(counters); known {
			shares = append(shares, share)
		}
	}
	return shares
}

// ShareIn is how much of the work some counters have counted, if any of them tells.
func (w Work) ShareIn(changes *pb.Counters) (share float64, known bool) {
	if counted, ok := changes.GetRoles()[metric.RoleRequests]; ok {
		if w.Requests == 0 {
			return 1, true
		}
		return counted / w.Requests, true
	}
	if counted, ok := changes.GetRoles()[metric.RoleOutputTokens]; ok && w.OutputTokens > 0 {
		return counted / w.OutputTokens, true
	}
	return 0, false
}
