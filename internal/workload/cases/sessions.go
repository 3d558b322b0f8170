package cases

import (
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

// The limits of a session tree: a case with its sub-sessions, and theirs.
const (
	// MaxDepth is how many levels of sub-sessions a case may have below it.
	MaxDepth = 8
	// MaxSubSessions is the most that may run at once in one tree.
	MaxSubSessions = 1000
	// MaxTreeRequests is the most requests in one tree.
	MaxTreeRequests = 20_000
	// MaxDelay is the longest think time.
	MaxDelay = time.Hour
)

// Sends reports whether what Next gave holds something to send. Otherwise it ends its conversation, after any
// sub-sessions.
func Sends(next *plugins.Request) bool {
	return next != nil && (len(next.SubSessions) == 0 || formsGiven(next) > 0)
}

// FollowUps counts the requests that what Next gave makes due: itself, and the openings of its sub-sessions.
func FollowUps(next *plugins.Request) int {
	count := len(next.GetSubSessions())
	if Sends(next) {
		count++
	}
	return count
}

// CheckNext says what is wrong with a request that Next gave, if anything is.
func CheckNext(next *plugins.Request) error {
	if count := len(next.SubSessions); count > MaxSubSessions {
		return fmt.Errorf("it starts %d sub-sessions, past the limit of %d at once", count, MaxSubSessions)
	}
	ids := map[string]bool{}
	for _, sub := range next.SubSessions {
		if ids[sub.GetId()] {
			return fmt.Errorf("two of its sub-sessions have the id %q", text.Clip(sub.GetId(), 60))
		}
		ids[sub.GetId()] = true
		if err := Check(sub); err != nil {
			return fmt.Errorf("sub-session %q: %w", text.Clip(sub.GetId(), 60), err)
		}
	}
	if !Sends(next) {
		return nil
	}
	return CheckRequest(next)
}

func checkOpening(opening *plugins.Request) error {
	if len(opening.GetSubSessions()) > 0 {
		return errors.New("an opening cannot start sub-sessions; give them from Next")
	}
	return CheckRequest(opening)
}

func checkDelay(r *plugins.Request) error {
	if delay := r.GetDelayUs(); delay < 0 || delay > MaxDelay.Microseconds() {
		return fmt.Errorf("a think time of %g s is outside the limit of 0 to %g s",
			float64(delay)/1e6, MaxDelay.Seconds())
	}
	return nil
}

// Place is where a conversation stands in its tree.
type Place struct {
	// Depth is zero for the case itself.
	Depth int
	Turn  uint32
	// FollowUps totals those of the tree so far, this answer's among them.
	FollowUps int
}

// CheckGrowth says why a tree may not go on as Next has asked, if it may not. These limits also end one that loops.
func CheckGrowth(at Place, next *plugins.Request) error {
	switch {
	case Sends(next) && at.Turn >= MaxTurns:
		return fmt.Errorf("it is past the limit of %d turns", MaxTurns)
	case len(next.GetSubSessions()) > 0 && at.Depth >= MaxDepth:
		return fmt.Errorf("its sub-sessions are past the limit of %d levels; does a sub-session start itself?",
			MaxDepth)
	case at.FollowUps >= MaxTreeRequests:
		return fmt.Errorf("its session tree is past the limit of %d requests", MaxTreeRequests)
	}
	return nil
}
