// Package experiments takes an experiment from its plan to its verdict: it submits it, stores what agents deliver, and
// has it analysed. Which agent runs a block is the scheduler's business.
//
// submit.go stores a plan with its schedule. ingest.go commits records, and advance.go moves an attempt by them.
// analyse.go runs the interim and final analyses, and interim.go keeps what one leaves for the next. steer.go says what
// stopping and resuming do to an experiment, extend.go adds blocks, and steps.go has what a study does with its steps.
// When each is allowed is in package lifecycle. live.go keeps the time axis of the launches that are running.
package experiments

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// concurrentDeliveries keeps commits short, so that agents come back in small waves and other calls get their turn.
const concurrentDeliveries = 64

// Service holds a controller's experiments.
type Service struct {
	*lifecycle.Jobs[*pb.Experiment]
	// RowsStored counts since the start.
	RowsStored atomic.Int64

	store         *store.Store
	scheduler     *scheduler.Scheduler
	log           *slog.Logger
	analysisSlots slots
	deliverySlots chan struct{}

	mu sync.Mutex
	// judging holds the experiments whose interim or final analysis is under way.
	judging map[string]bool
	// interims holds what has been read of running experiments, from one interim analysis to the next.
	interims map[string]*analysis.Interim
	live     map[attemptID]*liveAttempt
}

// New returns the service. Nothing gets a verdict until Run is called.
func New(data *store.Store, blocks *scheduler.Scheduler, log *slog.Logger) *Service {
	s := &Service{
		store:         data,
		scheduler:     blocks,
		log:           log,
		analysisSlots: newSlots(),
		deliverySlots: make(chan struct{}, concurrentDeliveries),
		judging:       map[string]bool{},
		interims:      map[string]*analysis.Interim{},
		live:          map[attemptID]*liveAttempt{},
	}
	s.Jobs = lifecycle.New(s.kind(), data, &lifecycle.Owners{}, blocks.Wake)
	return s
}
