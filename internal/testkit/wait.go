package testkit

import (
	"math"
	"testing"
	"time"
)

// timeToExplain is kept for a test that is stuck to say where, and to stop its processes, before go test ends it.
const timeToExplain = 30 * time.Second

// HangTimeout is how long a test may wait before it calls something hung: until just before the timeout of go test.
// No fixed time would do, since the same work takes four times as long when other tests have the cores.
func HangTimeout(t testing.TB) time.Duration {
	if test, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := test.Deadline(); ok {
			return hangTimeoutWithin(time.Until(deadline))
		}
	}
	return math.MaxInt64
}

// hangTimeoutWithin leaves half of a short time, so that a clean-up after a hang can still wait for its processes.
func hangTimeoutWithin(left time.Duration) time.Duration { return max(left-timeToExplain, left/2) }

// Await waits until something holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	began, timeout := time.Now(), HangTimeout(t)
	for !holds() {
		if time.Since(began) > timeout {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(25 * time.Millisecond)
	}
}
