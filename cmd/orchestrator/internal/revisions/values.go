package revisions

import (
	"fmt"

	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// FromValues takes the values as a command line gives them.
func FromValues(values []string) (revisions []*pb.Revision, err error) {
	for _, value := range values {
		if err := plans.CheckValue(value); err != nil {
			return nil, fmt.Errorf("--value: %w", err)
		}
		revisions = append(revisions, &pb.Revision{Value: value})
	}
	return revisions, nil
}
