package scheduler

import (
	"fmt"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestASecondBootIsRefusedOnlyWhileTheFirstLives(t *testing.T) {
	const interval = 5 * time.Second
	for name, c := range map[string]struct {
		// pauses come before each heartbeat of the first boot.
		pauses  []time.Duration
		leaves  bool
		outcome string
		waits   time.Duration
	}{
		"it lives": {
			[]time.Duration{time.Second, interval}, false, "agent first on host is running", 7 * time.Second,
		},
		"its end is seen":    {[]time.Duration{time.Second}, true, "<nil>", 2 * time.Second},
		"its host went down": {nil, false, "<nil>", 4 * interval},
		"its last words":     {[]time.Duration{time.Second, 0, 0}, false, "<nil>", 4 * interval},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				first, err := r.tryJoin("key", &pb.Hello{Name: "first", BootId: "1", Host: &pb.Host{Name: "host"}})
				Must(r, err)
				go func() {
					for _, pause := range c.pauses {
						time.Sleep(pause)
						first.Hear(&pb.ConnectRequest{})
					}
					if c.leaves {
						first.Leave()
					}
				}()
				began := time.Now()
				_, err = r.tryJoin("key", &pb.Hello{Name: "second", BootId: "2"})
				Says(r, fmt.Sprint(err), c.outcome)
				AtMost(r, "the wait", time.Since(began), c.waits)
				Equal(r, "the first is still listed", r.Agents()[0].Hello.Name == "first", err != nil)
			})
		})
	}
}
