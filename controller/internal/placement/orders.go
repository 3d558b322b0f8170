package placement

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// addOrders gives every agent of an open attempt the same assignment, but for its own place in the gang.
func (r *round) addOrders(e *Experiment) {
	schedule := withoutBlocks(e.schedule)
	dropped := experiment.DroppedArms(e.attempts)
	rejected := e.rejectedFeatures()
	for _, attempt := range e.attempts {
		if !experiment.IsOpen(attempt) {
			continue
		}
		for n, node := range nodesOf(attempt) {
			for m, member := range node.Members {
				r.decisions.Orders[member.AgentId] = Order{BootID: member.BootId, Assignment: &pb.Assignment{
					Key:                attempt.Key,
					Schedule:           schedule,
					Block:              experiment.BlockOf(e.schedule, attempt),
					DiscardFirstLaunch: attempt.DiscardFirstLaunch,
					OmitFeatures:       rejected,
					LocalDir:           e.LocalDir,
					StoredFilesFirst:   e.RerunOf != "" || e.ProfileOf != "",
					DroppedArms:        dropped,
					Gang:               attempt.Gang,
					Node:               uint32(n),
					Member:             uint32(m),
					LeaseUs:            r.Lease.Microseconds(),
				}}
			}
		}
	}
}

func (e *Experiment) rejectedFeatures() []string {
	var rejected []string
	for _, attempt := range e.attempts {
		for _, feature := range attempt.RejectedFeatures {
			if !slices.Contains(rejected, feature) {
				rejected = append(rejected, feature)
			}
		}
	}
	return rejected
}

// withoutBlocks shares the rest of the schedule: a clone would copy thousands of blocks in every round.
func withoutBlocks(schedule *pb.Schedule) *pb.Schedule {
	sent := &pb.Schedule{}
	schedule.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		sent.ProtoReflect().Set(field, value)
		return true
	})
	sent.Blocks = nil
	return sent
}
