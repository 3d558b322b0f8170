package listing

import (
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func scheduledRoles(s *pb.Schedule) *page.Table {
	t := page.NewTable("Roles", page.Text("arm", "role", "size", "after", "ready"))
	for i, arm := range s.Arms {
		for at, role := range document.RolesOf(arm) {
			planned := arm.Roles[at]
			t.Add(experiment.Letter(i), role.Name, role.Size(), strings.Join(planned.After, ", "), readiness(planned))
		}
	}
	return t.Tidy()
}

func readiness(role *pb.ArmRole) string {
	switch ready := role.Ready; {
	case ready.GetTcp():
		return "tcp"
	case ready.GetLogPattern() != "":
		return "log"
	case ready != nil:
		return credential.Hide(ready.GetPage())
	case role.Serves:
		return "a request"
	}
	return "none"
}

// gangNotes says what a block needs at the least. Its arms take turns on one gang, so the largest decides.
func gangNotes(s *pb.Schedule) []string {
	if !roles.UsedBy(s) {
		return nil
	}
	var hosts, gpus, onOneHost uint32
	for _, arm := range s.Arms {
		for _, role := range roles.Of(arm) {
			hosts = max(hosts, role.Nodes)
			gpus = max(gpus, arm.Gpus)
			onOneHost = max(onOneHost, role.Gpus)
		}
	}
	note := "a block needs a gang of at least " + text.Count(hosts, "host")
	if gpus > 0 {
		note += " with " + text.Count(gpus, "GPU") + " in all"
	}
	if 1 < onOneHost && onOneHost < gpus {
		note += fmt.Sprintf(" (its largest process takes %d of one host)", onOneHost)
	}
	if s.Placement.GetClientApart() {
		note += ", and another host for the client"
	}
	return []string{note}
}
