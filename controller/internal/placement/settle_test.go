package placement

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestSettlingAGang(t *testing.T) {
	// The leader is c. Agent a0 runs the other node, and a1 lends it a GPU.
	type gang struct{ c, a0, a1 *Agent }
	const silent = " was silent for its whole lease of 1m0s"
	for name, c := range map[string]struct {
		arrange func(gang)
		want    string
	}{
		"all is well":           {func(gang) {}, ""},
		"the leader is silent":  {func(g gang) { g.c.Silence = lease + 1 }, "lost: agent c" + silent},
		"a node is silent":      {func(g gang) { g.a0.Silence = lease + 1 }, "lost: agent a0" + silent},
		"a lender is silent":    {func(g gang) { g.a1.Silence = lease + 1 }, "lost: agent a1" + silent},
		"a lender restarted":    {func(g gang) { g.a1.Hello.BootId = "next" }, "lost: agent a1 restarted"},
		"a lender is drained":   {func(g gang) { g.a1.Drained = true }, ""},
		"a node is leaving":     {func(g gang) { g.a0.Heartbeat.Leaving = true }, ""},
		"a node is cut off now": {func(g gang) { g.a0.Present = false }, ""},
		"a lender is leaving": {func(g gang) { g.a1.Heartbeat.Leaving = true },
			"cancelled: agent a1 left service while it lent its GPUs"},
		"a node left before it began": {func(g gang) { g.a0.Heartbeat = &pb.ConnectRequest{OutOfService: "stuck"} },
			"cancelled: agent a0 left service before it began"},
		"a node is silent before the leader began": {func(g gang) {
			g.c.Heartbeat = &pb.ConnectRequest{}
			g.a0.Silence = lease + 1
		}, "lost: agent a0" + silent},
		"a node ended and went": {func(g gang) {
			g.a0.Heartbeat.Busy = false
			g.a0.Silence = lease + 1
		}, ""},
		"the leader only has records left": {func(g gang) {
			g.c.Heartbeat.Busy = false
			g.a0.Silence = lease + 1
			g.a1.Hello.BootId = "next"
		}, ""},
		"the controller has just restarted": {func(g gang) {
			for _, agent := range []*Agent{g.c, g.a0, g.a1} {
				agent.Heartbeat = nil
				agent.Present = false
				agent.Silence = lease
			}
		}, ""},
	} {
		fleet := fleetOf(noGPU("c"), perGPU("a", 2))
		x := placed(oneBlockOf(plain(2)), apart)
		x.Attempts = decideOn(fleet, x).Attempts
		key := x.Attempts[0].Key
		for _, agent := range fleet {
			agent.Heartbeat = &pb.ConnectRequest{Busy: true, Taken: key, Held: []*pb.AttemptKey{key}}
		}
		c.arrange(gang{fleet[0], fleet[1], fleet[2]})
		decisions := decideOn(fleet, x)
		got := ""
		for _, attempt := range decisions.Attempts {
			got += fmt.Sprintf("%s: %s", experiment.AttemptStateName(attempt.State), attempt.Reason)
		}
		Equal(t, name, got, c.want)
		Equal(t, name+": orders stand", len(decisions.Orders) == len(fleet), c.want == "")
	}
}
