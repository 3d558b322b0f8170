package testkit

import (
	"testing"
	"time"
)

func TestAWaitEndsJustBeforeTheTimeoutOfGoTest(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{
		30 * time.Minute: 29*time.Minute + 30*time.Second,
		time.Minute:      30 * time.Second,
		20 * time.Second: 10 * time.Second,
	} {
		Equal(t, "with "+left.String()+" left", hangTimeoutWithin(left), want)
	}
}
