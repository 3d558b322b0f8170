package experiment

import (
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// RequestFields returns what the plan adds to an arm's requests in a lane. The lane's fields win.
func RequestFields(arm *pb.Arm, lane *pb.Lane) jsonobject.Object {
	// A plan's objects have been checked.
	ofArm, _ := jsonobject.Parse(arm.RequestJson)
	ofLane, _ := jsonobject.Parse(lane.RequestJson)
	return jsonobject.Merge(ofArm, ofLane)
}
