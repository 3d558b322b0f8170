package sim

import (
	"context"
	"time"
)

// slots lets a fixed number of requests be served at once. The others wait, in order of arrival. Each free slot holds
// the time at which it fell free. A nil one has no limit.
type slots chan time.Time

func newSlots(count int) slots {
	if count <= 0 {
		return nil
	}
	free := make(slots, count)
	for range count {
		free <- time.Time{}
	}
	return free
}

// take returns when the request's service began, unless its client has left. That is the time at which the slot was
// due to fall free, so that late wake-ups do not add up along a queue.
func (s slots) take(ctx context.Context, arrived time.Time) (began time.Time, ok bool) {
	if s == nil {
		return arrived, true
	}
	select {
	case freed := <-s:
		if freed.After(arrived) {
			return freed, true
		}
		return arrived, true
	case <-ctx.Done():
		return arrived, false
	}
}

// release frees a slot as of the time when its request was due to end, or of now if that was abandoned sooner.
func (s slots) release(due time.Time) {
	if s == nil {
		return
	}
	if now := time.Now(); now.Before(due) {
		due = now
	}
	s <- due
}
