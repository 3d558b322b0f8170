package plans

import (
	"path"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Regate returns a copy of a schedule with the gates and the accept of another plan, which need hold nothing else.
// Whichever of the two it leaves out stays as it was.
func Regate(schedule *pb.Schedule, plan *pb.Plan) (*pb.Schedule, error) {
	l := newLoader(plan, folder(path.Dir(plan.FileName)), Options{})
	l.schedule = proto.CloneOf(schedule)
	l.regating = true
	return l.load(func(spec *planSpec) {
		if len(spec.Gates) == 0 && !l.Given(&spec.Accept) {
			l.Lacks(spec, "the plan has no gates to apply")
		}
		if len(spec.Gates) > 0 {
			l.schedule.Gates = nil
			l.expandGates(spec.Gates)
		}
		if l.Given(&spec.Accept) {
			l.schedule.Accept = nil
			l.expandAccept(spec.Accept)
		}
	})
}
