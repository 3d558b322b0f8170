package vars

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Secrets lists the secrets that a schedule's arms refer to.
func Secrets(schedule *pb.Schedule) []string {
	found := map[string]bool{}
	for _, arm := range schedule.GetArms() {
		texts := slices.Concat(arm.Command, arm.Setup, arm.Teardown, arm.Metrics, slices.Collect(maps.Values(arm.Env)))
		for _, name := range Names(append(texts, arm.Url, arm.Dir, arm.ApiKey, arm.Ready)...) {
			if secret, ok := strings.CutPrefix(name, SecretPrefix); ok {
				found[secret] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
