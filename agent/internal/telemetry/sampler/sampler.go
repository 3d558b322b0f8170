// Package sampler puts the readings of a launch's processes on the clock of a phase. Nothing here can fail a phase or
// hold it up: a source that hangs or breaks leaves a gap.
package sampler

import (
	"context"
	"sync"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// Interval is how often a source is read, unless that would cost its server too much.
	Interval = time.Second
	// sendInterval weighs the size of the records against the delay of the live page.
	sendInterval = 3 * time.Second
	// lateness is how long after a phase a reading still describes it.
	lateness = 100 * time.Millisecond
	// shortestSleep keeps a wait on a clock that stands still from spinning.
	shortestSleep = 10 * time.Millisecond
)

// Source is something to read during a phase, never twice at once.
type Source struct {
	// Read must return when its context ends.
	Read func(context.Context) []*pb.Reading
	// First and Every are on the phase's clock.
	First, Every time.Duration
}

// OfHost is read late in each second, since it tells what was taken up to then.
func OfHost(read func(context.Context) []*pb.Reading) Source {
	return Source{Read: read, First: 3 * Interval / 4, Every: Interval}
}

// Clock gives the time of a phase, and whether it is passing.
type Clock func() (elapsed time.Duration, running bool)

// Sampler follows one phase.
type Sampler struct {
	clock   Clock
	log     *Log
	send    func(*pb.Samples)
	cancel  context.CancelFunc
	readers sync.WaitGroup
	// length is the phase's, and stopped the moment of its end.
	length  time.Duration
	stopped time.Time

	mu     sync.Mutex
	ledger ledger
}

// Start reads the sources until Stop, and sends what they and the log give every few seconds.
func Start(ctx context.Context, clock Clock, sources []Source, log *Log, send func(*pb.Samples)) *Sampler {
	ctx, cancel := context.WithCancel(ctx)
	s := &Sampler{clock: clock, log: log, send: send, cancel: cancel, ledger: newLedger()}
	log.follow(clock)
	for _, source := range sources {
		s.repeat(ctx, source.First, source.Every, func() { s.add(source.Read(ctx)) })
	}
	s.repeat(ctx, sendInterval, sendInterval, func() {
		elapsed, _ := clock()
		s.flush(elapsed)
	})
	return s
}

// repeat skips the times that pass while do runs.
func (s *Sampler) repeat(ctx context.Context, due, every time.Duration, do func()) {
	s.readers.Go(func() {
		for s.sleepUntil(ctx, due) {
			do()
			elapsed, _ := s.clock()
			due += (max(0, elapsed-due)/every + 1) * every
		}
	})
}

// sleepUntil returns only while the clock runs, so that no reading disturbs the turn of another launch.
func (s *Sampler) sleepUntil(ctx context.Context, due time.Duration) bool {
	for ctx.Err() == nil {
		elapsed, running := s.clock()
		if running && elapsed >= due {
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(due-elapsed, shortestSleep)):
		}
	}
	return false
}

func (s *Sampler) add(readings []*pb.Reading) {
	elapsed, _ := s.clock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reading := range readings {
		s.ledger.add(reading, elapsed-time.Duration(reading.AgeUs)*time.Microsecond)
	}
}

func (s *Sampler) flush(elapsed time.Duration) {
	s.mu.Lock()
	samples := &pb.Samples{ElapsedUs: max(0, elapsed.Microseconds()), Processes: s.ledger.take(), Lines: s.log.take()}
	s.mu.Unlock()
	if len(samples.Processes)+len(samples.Lines) > 0 {
		s.send(samples)
	}
}

// Stop comes as the load ends, and gives up on the readings that are under way.
func (s *Sampler) Stop() {
	s.length, _ = s.clock()
	s.stopped = time.Now()
	s.log.follow(nil)
	s.cancel()
	s.readers.Wait()
}

// Finish follows Stop. It takes the hosts' last readings and CPU totals, sends the rest, and sums up each process.
func (s *Sampler) Finish(last []*pb.Reading, cpuSeconds map[string]float64) map[string]*pb.ProcessUsage {
	now := s.length + time.Since(s.stopped)
	for _, reading := range last {
		at := now - time.Duration(reading.AgeUs)*time.Microsecond
		// A phase under a second has its totals, and no course.
		if s.length >= Interval && (reading.Gauge == pb.Gauge_GAUGE_CPU || at <= s.length+lateness) {
			s.ledger.add(reading, min(at, s.length))
		}
	}
	s.flush(s.length)
	return s.ledger.usage(cpuSeconds)
}
