package store

import (
	"fmt"
	"log/slog"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAPanicFailsItsOwnWriteAndNoOther(t *testing.T) {
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelError + 1))
	s := open(t, t.TempDir())
	outcomes := map[string]chan error{}
	// The three gather into one commit.
	s.writing.Lock()
	for _, id := range []string{"before", "buggy", "after"} {
		outcome := make(chan error, 1)
		outcomes[id] = outcome
		go func() {
			outcome <- s.Update(func(tx *Tx) error {
				tx.PutAgent(&pb.Agent{Id: id})
				if id == "buggy" {
					panic("out of range")
				}
				return nil
			})
		}()
		Await(t, "the write waits", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return len(s.waiting) == len(outcomes)
		})
	}
	s.writing.Unlock()
	Must(t, <-outcomes["before"])
	Says(t, fmt.Sprint(<-outcomes["buggy"]), "a bug", "out of range")
	Must(t, <-outcomes["after"])
	Must(t, s.Update(func(tx *Tx) error {
		Equal(t, "agents stored", len(tx.Agents()), 2)
		return nil
	}))
}
