package tally

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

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

// InPassing leaves the collector as it was. Judging adds an empty column for any metric that it asks after, which only
// later blocks would fill.
func (c *Collector) InPassing(judge func()) {
	columns := make([]int, len(c.Lanes))
	for i, lane := range c.Lanes {
		columns[i] = len(lane.Metrics)
	}
	judge()
	for i, lane := range c.Lanes {
		lane.Metrics = lane.Metrics[:columns[i]]
		lane.ForgetFigures()
	}
}
