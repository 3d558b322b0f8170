package scheduler

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (r *rig) joinAs(id, name string) connection {
	c, err := r.tryJoin(id, &pb.Hello{Name: name, BootId: "boot", Host: &pb.Host{}})
	Must(r, err)
	r.pass(0)
	return c
}

// departures lists the causes in the stored events.
func (r *rig) departures() string {
	events, err := r.data.Events()
	Must(r, err)
	var causes []string
	for _, e := range events {
		var body struct{ Data struct{ Cause string } }
		Must(r, json.Unmarshal(e.Body, &body))
		causes = append(causes, body.Data.Cause)
	}
	return strings.TrimSpace(strings.Join(causes, " "))
}

func TestEachDepartureIsAnnouncedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stop()
		r.data.KeepEvents()
		r.start()
		r.joinAs("a", "a").Leave()
		r.pass(lease / 2)
		a := r.joinAs("a", "a")
		Equal(r, "after a short break", r.departures(), "")
		a.Leave()
		r.pass(2 * lease)
		r.stop()
		r.start()
		r.pass(2 * lease)
		Equal(r, "after a long one, and a restart", r.departures(), "disconnected")

		a = r.joinAs("a", "a")
		a.Hear(&pb.ConnectRequest{OutOfService: "a GPU fell off the bus"})
		r.pass(2 * lease)
		a.Hear(&pb.ConnectRequest{Leaving: true})
		r.pass(2 * lease)
		Must(r, r.SetDrained("a", true))
		r.joinAs("a", "a").Leave()
		r.pass(2 * lease)
		Equal(r, "in all", r.departures(), "disconnected out_of_service stopped")
	})
}

func TestOnlyAGoneAgentIsForgotten(t *testing.T) {
	withRig(t, func(r *rig) {
		first := r.joinAs("first", "pod")
		Says(r, fmt.Sprint(r.Forget("pod")), "is connected")
		first.Leave()
		Says(r, fmt.Sprint(r.Forget("pod")), "may still be running block 1 of x")
		Says(r, fmt.Sprint(r.Forget("pot")), `did you mean "pod"`)
		silent := r.joinAs("second", "pod")
		r.pass(2 * lease)
		r.joinAs("third", "pod")

		Must(r, r.Forget("pod"))
		Equal(r, "the silent one's session has ended", silent.ctx.Err() != nil, true)
		Equal(r, "listed", len(r.Agents()), 1)
		Must(r, r.data.View(func(tx *store.Tx) error {
			Equal(r, "stored", len(tx.Agents()), 1)
			Equal(r, "the one that is left", tx.Agents()[0].Id, "third-id")
			return nil
		}))
	})
}
