// Package measure sends a block's phases to the endpoints of each launch, and turns the answers into records. It
// starts and stops no server, and does not judge whose fault a failure is.
//
// A Block holds the cases (cases.go), and a Session measures one launch: ready.go probes it, plan.go gives a phase its
// load and nonces, phase.go sends it, and recorder.go checks the answers. search.go and canary.go send their own.
package measure

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrRerun ends an attempt whose arms did not all get the same requests.
var ErrRerun = errors.New(
	"an arm rejected a request field that an earlier arm was sent, or the reuse of connections; " +
		"the block runs again without it")

// Config is what measuring a block needs.
type Config struct {
	Assignment *pb.Assignment
	Memory     *Memory
	Masker     *credential.Masker
	// ScratchDir takes the cases that are too large for memory.
	ScratchDir string
	// Abort is told when the client's own host fails it, as by a stall or a want of ports.
	Abort func(error)
}

// Block holds what keeps the launches of a block alike: their cases, request fields and canary. Its sessions must
// take turns.
type Block struct {
	Config
	cases *caseBook
	// questions are the canary's, once a launch has been asked them.
	questions []canary.Question
	// omitted holds the features left out of every request, and used those that a measured launch was sent.
	omitted, used map[string]bool
	// countersSeen holds the pages whose counters have been read.
	countersSeen    map[seenCounters]bool
	preferredModels preferredModels
}

// NewBlock returns a block that the caller must close.
func NewBlock(config Config) *Block {
	b := &Block{
		Config: config, cases: newCaseBook(config.Assignment.Schedule, config.Assignment.Block),
		omitted: map[string]bool{}, used: map[string]bool{}, countersSeen: map[seenCounters]bool{},
	}
	b.cases.answers = &config.Memory.answers
	b.cases.file.Dir = config.ScratchDir
	include(b.omitted, config.Assignment.OmitFeatures)
	return b
}

func include(set map[string]bool, members []string) {
	for _, member := range members {
		set[member] = true
	}
}

// Open starts the workloads, and finds what is wrong with them before any launch is paid for.
func (b *Block) Open(ctx context.Context, host workload.Host) error {
	if err := b.cases.open(ctx, host); err != nil {
		return err
	}
	for arm := range b.Assignment.Schedule.Arms {
		if err := b.DrawAhead(ctx, uint32(arm)); err != nil {
			return err
		}
	}
	return nil
}

// DrawAhead draws those of an arm's cases that need no server, which keeps them off the GPU's time.
func (b *Block) DrawAhead(ctx context.Context, arm uint32) error { return b.cases.draw(ctx, arm, nil) }

// OmittedFeatures lists the request features that some arm has rejected.
func (b *Block) OmittedFeatures() []string { return slices.Sorted(maps.Keys(b.omitted)) }

// Close stops the workloads.
func (b *Block) Close() {
	b.cases.close()
	b.Memory.answers.forgetIfLarge()
}
