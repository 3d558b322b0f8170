package scheduler

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnErrorIsLoggedOnceEachTimeThatItComes(t *testing.T) {
	var logged strings.Builder
	s := &Scheduler{log: slog.New(slog.NewTextHandler(&logged, nil))}
	for _, failing := range []bool{true, true, false, true, true} {
		var err error
		if failing {
			err = errors.New("the disk is full")
		}
		s.logOutcome(err)
	}
	Equal(t, "lines", strings.Count(logged.String(), "the disk is full"), 2)
}
