package plans

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Regate returns a copy of a schedule with the gates of another plan, which need hold nothing else.
func Regate(schedule *pb.Schedule, plan *pb.Plan) (*pb.Schedule, error) {
	l := newLoader(plan, manifest(nil), Options{})
	l.schedule = proto.CloneOf(schedule)
	l.schedule.Gates = nil
	return l.load(func(spec *planSpec) {
		if len(spec.Gates) == 0 {
			l.lacks(spec, "the plan has no gates to apply")
		}
		l.expandGates(spec)
	})
}
