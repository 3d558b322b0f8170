// Package drifting makes up the records of experiments on a host whose speed changes over time. It keeps a clock, and
// sends each request when an agent would, so that the order of launches and turns matters as it does on a real host.
package drifting

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Host is a machine with its servers. Noises are standard deviations of the logarithm of a factor on a request's time.
type Host struct {
	LaunchNoise, HostNoise, RequestNoise float64
	// Memory is the time over which the correlation of the host's speed falls to 1/e.
	Memory           time.Duration
	Startup, Request time.Duration
	// Effect is the share by which a candidate is slower.
	Effect float64
}

// Experiment is a finished one.
type Experiment struct {
	*pb.Snapshot
	// records is by block.
	records [][]*pb.Record
}

// Records yields an attempt's records.
func (e *Experiment) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for _, record := range e.records[attempt.Key.Block-1] {
			if !yield(record, nil) {
				return
			}
		}
	}
}

// Run runs every block of a schedule, whose lanes must be closed loops of a number of requests. With the same seed, a
// schedule that was extended begins as it did before.
func (h Host) Run(schedule *pb.Schedule) *Experiment {
	r := &run{Host: h, schedule: schedule, random: rand.New(rand.NewPCG(schedule.Seed, 1))}
	r.level = h.HostNoise * r.random.NormFloat64()
	finished := &pb.Experiment{State: experiment.Finished, RepeatsJudged: schedule.MaxRepeats}
	e := &Experiment{Snapshot: &pb.Snapshot{Schedule: schedule, Experiment: finished}}
	for _, block := range schedule.Blocks {
		attempt := &pb.Attempt{
			Key: &pb.AttemptKey{Block: block.Number, Attempt: 1}, State: experiment.AttemptComplete,
			AssignedUnixUs: r.now.Microseconds(),
		}
		r.records = nil
		for _, group := range experiment.UpAtOnce(schedule, block.Incarnations) {
			r.runGroup(block, group)
		}
		attempt.ClosedUnixUs = r.now.Microseconds()
		e.Attempts = append(e.Attempts, attempt)
		e.records = append(e.records, r.records)
	}
	return e
}

type run struct {
	Host
	schedule *pb.Schedule
	random   *rand.Rand
	now      time.Duration
	// level is the logarithm of the host's factor.
	level   float64
	records []*pb.Record
}

type server struct {
	name   string
	factor float64
	// busy is how long its present phase has taken.
	busy time.Duration
}

// pass lets time go by. The level is an Ornstein–Uhlenbeck process.
func (r *run) pass(span time.Duration) {
	kept := math.Exp(-float64(span) / float64(max(r.Memory, 1)))
	r.level = kept*r.level + r.HostNoise*math.Sqrt(1-kept*kept)*r.random.NormFloat64()
	r.now += span
}

func (r *run) emit(s *server, record *pb.Record) {
	record.Incarnation = s.name
	r.records = append(r.records, record)
}

func (r *run) runGroup(block *pb.Block, group []*pb.Incarnation) {
	var servers []*server
	for _, launch := range group {
		s := &server{name: launch.Name, factor: math.Exp(r.LaunchNoise * r.random.NormFloat64())}
		if launch.Arm > 0 {
			s.factor *= 1 + r.Effect
		}
		launched := &pb.Launch{Arm: launch.Arm, UnixUs: r.now.Microseconds()}
		r.emit(s, &pb.Record{Body: &pb.Record_Launch{Launch: launched}})
		r.pass(r.Startup)
		r.emit(s, &pb.Record{Body: &pb.Record_Ready{Ready: &pb.Ready{StartupUs: new(r.Startup.Microseconds())}}})
		servers = append(servers, s)
	}
	for _, index := range block.Lanes {
		lane := r.schedule.Lanes[index]
		for iteration, phase := range lane.Phases {
			r.runPhase(servers, lane, phase, iteration)
		}
	}
}

func (r *run) runPhase(servers []*server, lane *pb.Lane, phase *pb.Phase, iteration int) {
	requests := int(phase.Requests)
	streams := max(1, int(lane.Concurrency))
	for _, s := range servers {
		s.busy = 0
		start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}
		r.emit(s, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
	}
	turn, round := requests, iteration
	if experiment.MayAlternateRequests(r.schedule, lane) {
		turn, round = 1, 0
	}
	for from := 0; from < requests; from += turn {
		for _, at := range experiment.TurnOrder(len(servers), round+from) {
			for first := from; first < from+turn; first += streams {
				r.sendBatch(servers[at], lane, phase, first, min(first+streams, requests))
			}
		}
	}
	for _, s := range servers {
		end := &pb.PhaseEnd{
			Lane: lane.Name, Phase: phase.Name, Started: phase.Requests, PeakInFlight: uint32(streams),
			WallUs: new(s.busy.Microseconds()),
		}
		r.emit(s, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
}

// sendBatch sends the cases from first up to last at once. They share their noise, as those of one batch do.
func (r *run) sendBatch(s *server, lane *pb.Lane, phase *pb.Phase, first, last int) {
	took := time.Duration(float64(r.Request) * s.factor * math.Exp(r.level+r.RequestNoise*r.random.NormFloat64()))
	for index := first; index < last; index++ {
		r.emit(s, &pb.Record{Body: &pb.Record_Row{Row: &pb.Row{
			Lane: lane.Name, Phase: phase.Name, CaseId: fmt.Sprint(index), Turn: 1, Ok: true,
			StartUs: s.busy.Microseconds(), EndUs: took.Microseconds(),
		}}})
	}
	s.busy += took
	r.pass(took)
}
