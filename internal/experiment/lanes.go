package experiment

import (
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// RunTogether reports whether two lanes cannot run without each other: a lane and its replay, or lanes that run
// alongside each other. It holds for a lane and itself.
func RunTogether(a, b *pb.Lane) bool {
	areAlongside := a.Alongside != "" && a.Alongside == b.Alongside
	return a.Name == b.Name || a.ReplayLane == b.Name || a.ReplayOf == b.Name || areAlongside
}

// WithCompanions lists a lane and those that it runs together with, in the order of all.
func WithCompanions(all []*pb.Lane, lane *pb.Lane) []*pb.Lane {
	return slices.DeleteFunc(slices.Clone(all), func(other *pb.Lane) bool { return !RunTogether(lane, other) })
}

// Alongside names the other lanes whose measured phases run at the same time as a lane's.
func Alongside(all []*pb.Lane, lane *pb.Lane) (names []string) {
	for _, other := range all {
		if lane.Alongside != "" && other.Alongside == lane.Alongside && other.Name != lane.Name {
			names = append(names, other.Name)
		}
	}
	return names
}
