package analysis

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Looks keeps what it has read of one experiment, so that a look reads only the attempts that are new or have changed.
// Its answers never depend on what it has kept. The zero value has read nothing.
type Looks struct {
	collector *collector
	// counted are the attempts whose rows the collector holds.
	counted []*pb.Attempt
}

// Decided is a look that keeps nothing.
func Decided(snapshot *pb.Snapshot, records Records, repeats uint32) (bool, error) {
	return new(Looks).Decided(snapshot, records, repeats)
}

// Decided looks at the first repeats, all of whose blocks must be complete, and reports whether the experiment can
// stop: it has its verdict, or the plan gives another reason.
func (l *Looks) Decided(snapshot *pb.Snapshot, records Records, repeats uint32) (decided bool, err error) {
	err = l.look(snapshot, records, repeats, func(j *judgement) { decided = j.reasonToStop() != "" })
	return decided, err
}

// Rows counts those that are kept.
func (l *Looks) Rows() (rows uint64) {
	for _, attempt := range l.counted {
		rows += attempt.Progress.GetRows()
	}
	return rows
}

func (l *Looks) look(snapshot *pb.Snapshot, records Records, repeats uint32, weigh func(*judgement)) error {
	counted := slices.DeleteFunc(experiment.Counted(snapshot), func(attempt *pb.Attempt) bool {
		return experiment.BlockOf(snapshot.Schedule, attempt).Repeat > repeats
	})
	c := l.collector
	if !l.leadsTo(snapshot, counted) {
		c = newCollector(snapshot.Schedule, forGates)
	}
	// A look that fails halfway must leave nothing for the next.
	*l = Looks{}
	if err := c.read(snapshot, counted, records); err != nil {
		return err
	}
	c.judgeInPassing(weigh)
	*l = Looks{collector: c, counted: counted}
	return nil
}

// leadsTo reports whether reading from the start would come to what is kept. An extension changes the schedule, and a
// dropped arm which of the earlier launches are missed.
func (l *Looks) leadsTo(snapshot *pb.Snapshot, counted []*pb.Attempt) bool {
	same := func(a, b *pb.Attempt) bool { return proto.Equal(a, b) }
	return l.collector != nil && proto.Equal(l.collector.schedule, snapshot.Schedule) &&
		slices.Equal(l.collector.droppedArms, experiment.DroppedArms(snapshot.Attempts)) &&
		slices.EqualFunc(l.counted, counted[:min(len(counted), len(l.counted))], same)
}

// judgeInPassing leaves the collector as it was. Judging adds an empty column for any metric that it asks after, which
// only later blocks would fill.
func (c *collector) judgeInPassing(weigh func(*judgement)) {
	columns := make([]int, len(c.lanes))
	for i, lane := range c.lanes {
		columns[i] = len(lane.metrics)
	}
	weigh(c.judge())
	for i, lane := range c.lanes {
		lane.metrics = lane.metrics[:columns[i]]
		lane.forgetFigures()
	}
}

// byAttempt remembers something that was read from each attempt, for as long as the attempt stays the same.
type byAttempt[T any] map[attemptNumber]reading[T]

type attemptNumber struct{ block, attempt uint32 }

type reading[T any] struct {
	of    *pb.Attempt
	found T
}

func (m byAttempt[T]) get(attempt *pb.Attempt, records Records, read func(*pb.Attempt, Records) (T, error)) (T, error) {
	number := attemptNumber{block: attempt.Key.GetBlock(), attempt: attempt.Key.GetAttempt()}
	if earlier := m[number]; proto.Equal(earlier.of, attempt) {
		return earlier.found, nil
	}
	found, err := read(attempt, records)
	if err == nil {
		m[number] = reading[T]{of: attempt, found: found}
	}
	return found, err
}
