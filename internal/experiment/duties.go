package experiment

import (
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Duty says what one member of a gang does, by its indices into the nodes and into its node's members.
func Duty(gang *pb.Gang, node, member uint32) string {
	isHere := func(process *pb.ProcessPlace) bool { return process.Node == node }
	usesNode := func(layout *pb.Layout) bool { return slices.ContainsFunc(layout.Processes, isHere) }
	switch {
	case member > 0:
		return "lends GPUs"
	case node > 0:
		return "runs processes"
	case len(gang.Layouts) == 0 || slices.ContainsFunc(gang.Layouts, usesNode):
		return "leads and runs processes"
	}
	return "leads"
}
