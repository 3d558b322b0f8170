package block

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// awaitTurn lets the companions have the turns before a step. A launch that is over keeps its turn, to wind up.
func (i *incarnation) awaitTurn(ctx context.Context, next step) {
	if len(i.company.members) == 1 || ctx.Err() != nil {
		return
	}
	// Before the first phase, a server may still be finishing its start.
	if i.stage >= stageFirstPhase {
		defer i.meterIdling()()
	}
	i.stage = next.stage
	i.seat.await(next)
}

// meterIdling adds to the launch's account of the CPU time that it took while it had nothing to do.
func (i *incarnation) meterIdling() (stop func()) {
	before, known := i.launch.CPUTime()
	began := time.Now()
	return func() {
		if after, stillKnown := i.launch.CPUTime(); known && stillKnown {
			i.idled += time.Since(began)
			i.busyWhileIdle += max(0, after-before)
		}
	}
}

// awaitPhase waits for the turn of the launch's next phase.
func (i *incarnation) awaitPhase(ctx context.Context, lane *pb.Lane, phase *pb.Phase) {
	isMeasured := func(p *pb.Phase) bool { return p.Kind == pb.PhaseKind_PHASE_KIND_MEASURED }
	iteration := max(0, slices.Index(lane.Phases, phase)-slices.IndexFunc(lane.Phases, isMeasured))
	i.awaitTurn(ctx, step{stage: max(i.stage+1, stageFirstPhase), round: iteration})
	i.forgetCompanionsWork(ctx)
}

// sharesCounters reports whether a companion's requests move the counters that this launch reads.
func (i *incarnation) sharesCounters() bool {
	return i.counters != nil && slices.ContainsFunc(i.companions(), func(other *incarnation) bool {
		isSharedPage := func(page string) bool {
			return strings.Contains(page, "://") && slices.Contains(other.launch.Arm.Metrics, page)
		}
		return other.launch.Arm.Url == i.launch.Arm.Url || slices.ContainsFunc(i.launch.Arm.Metrics, isSharedPage)
	})
}

func (i *incarnation) forgetCompanionsWork(ctx context.Context) {
	if ctx.Err() == nil && i.sharesCounters() {
		i.counters, _ = i.scraper.Settle(ctx, i.counters, scrape.Work{})
		i.server.CloseIdle()
	}
}

// alternate gives each case of a serial phase a turn of its own. A conversation stays whole, since its workload may
// keep its state under the case's id.
func (i *incarnation) alternate(ctx context.Context, run *phaseRun) {
	serial := run.load.Streams == 1 && experiment.MayAlternateRequests(i.Schedule, run.lane)
	if !serial || !run.measured || len(i.company.members) == 1 {
		return
	}
	run.alternates = true
	run.scrapesEachRequest = run.scrapesEachRequest || i.sharesCounters()
	run.load.AwaitTurn = func(index int) {
		i.awaitTurn(ctx, step{stage: i.stage, part: 1 + index, round: index})
		i.forgetCompanionsWork(ctx)
	}
}

// watchGPUs returns a function that ends the watch, and gives the phase what it may have of the readings.
func (i *incarnation) watchGPUs(ctx context.Context, run *phaseRun) (stop func()) {
	if !i.launched() {
		return func() {}
	}
	stopWatch := i.Monitor.Watch(ctx)
	return func() {
		usage := i.ownUsage(stopWatch())
		if i.company.sideBySide && !run.alternates {
			run.gpus = usage
			return
		}
		// The readings are of a companion's memory or turns too, but a throttled GPU still bears on the result.
		if run.measured {
			run.notices = append(run.notices, throttleNotices(usage)...)
		}
	}
}

func throttleNotices(usage []*pb.GpuUsage) []*pb.Notice {
	var notices []*pb.Notice
	for _, gpu := range usage {
		if reasons := strings.Join(gpu.ThrottleReasons, ", "); reasons != "" {
			notices = append(notices, finding.Throttled.Notice("a GPU was throttled while measuring ("+reasons+")"))
		}
	}
	return notices
}
