package block

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ownHost describes the host with only the GPUs that the arm gets.
func (i *incarnation) ownHost() *pb.Host {
	if i.arm.Gpus == 0 {
		return i.Host
	}
	host := proto.CloneOf(i.Host)
	host.Gpus = i.launch.GPUs()
	return host
}

// ownUsage leaves out the agent's other GPUs, whose idle power is not the arm's.
func (i *incarnation) ownUsage(all []*pb.GpuUsage) []*pb.GpuUsage {
	return slices.DeleteFunc(all, func(usage *pb.GpuUsage) bool {
		return !slices.ContainsFunc(i.launch.GPUs(), func(g *pb.Gpu) bool { return g.Uuid == usage.Uuid })
	})
}
