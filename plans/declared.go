package plans

import (
	"maps"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Values returns the plan's variables that are neither lists nor mappings, each as it is written or as --set gave it.
func Values(plan *pb.Plan) map[string]string {
	values := map[string]string{}
	if root := decoder.New().Parse(plan.GetText()); root != nil && root.Get("vars") != nil {
		declared := root.Get("vars")
		for i, key := range declared.Keys {
			if declared.Items[i].Kind == decoder.Scalar {
				values[key.Text] = declared.Items[i].Text
			}
		}
	}
	maps.Copy(values, plan.GetSet())
	return values
}
