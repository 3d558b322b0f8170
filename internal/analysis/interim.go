package analysis

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Interim keeps what it has read of one experiment, so that each interim analysis reads only new or changed attempts.
// Its answers never depend on what it has kept. The zero value has read nothing.
type Interim struct {
	collector *tally.Collector
	// counted are the attempts whose rows the collector holds.
	counted []*pb.Attempt
}

// Decided is an interim analysis that keeps nothing.
func Decided(snapshot *pb.Snapshot, records tally.Records, repeats uint32) (bool, error) {
	return new(Interim).Decided(snapshot, records, repeats)
}

// Decided analyses the first repeats, all of whose blocks must be complete, and reports whether the experiment can
// stop: it has its verdict, or the plan gives another reason.
func (i *Interim) Decided(snapshot *pb.Snapshot, records tally.Records, repeats uint32) (decided bool, err error) {
	err = i.analyze(snapshot, records, repeats, func(j *judge.Judgement) { decided = j.ReasonToStop() != "" })
	return decided, err
}

// Rows counts those that are kept.
func (i *Interim) Rows() (rows uint64) {
	for _, attempt := range i.counted {
		rows += attempt.Progress.GetRows()
	}
	return rows
}

func (i *Interim) analyze(
	snapshot *pb.Snapshot, records tally.Records, repeats uint32, weigh func(*judge.Judgement),
) error {
	counted := slices.DeleteFunc(experiment.Counted(snapshot), func(attempt *pb.Attempt) bool {
		return experiment.BlockOf(snapshot.Schedule, attempt).Repeat > repeats
	})
	c := i.collector
	if !i.leadsTo(snapshot, counted) {
		c = tally.New(snapshot.Schedule, tally.ForGates)
	}
	// An analysis that fails halfway must leave nothing for the next.
	*i = Interim{}
	if err := c.Read(snapshot, counted, records); err != nil {
		return err
	}
	c.InPassing(func() { weigh(judge.All(c, estimate.AlphaNow(c))) })
	*i = Interim{collector: c, counted: counted}
	return nil
}

// leadsTo reports whether reading from the start would come to what is kept. An extension changes the schedule, and a
// dropped arm which of the earlier launches are missed.
func (i *Interim) leadsTo(snapshot *pb.Snapshot, counted []*pb.Attempt) bool {
	same := func(a, b *pb.Attempt) bool { return proto.Equal(a, b) }
	return i.collector != nil && proto.Equal(i.collector.Schedule, snapshot.Schedule) &&
		slices.Equal(i.collector.DroppedArms, experiment.DroppedArms(snapshot.Attempts)) &&
		slices.EqualFunc(i.counted, counted[:min(len(counted), len(i.counted))], same)
}
