package main

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/internal/testkit"
)

func TestOnlyALaterSignalEndsTheCleanUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal, 1)
		began := time.Now()
		go func() {
			signals <- os.Interrupt
			time.Sleep(3 * time.Second)
			signals <- os.Interrupt
		}()
		awaitInsistence(signals)
		testkit.Equal(t, "time to clean up", time.Since(began), 3*time.Second)
	})
}
