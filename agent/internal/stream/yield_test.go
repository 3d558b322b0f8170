package stream

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAYieldLetsAWaitingReaderRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	reader, writer, err := os.Pipe()
	Must(t, err)
	defer reader.Close()
	defer writer.Close()
	var read atomic.Int32
	go func() {
		for _, err := reader.Read([]byte{0}); err == nil; _, err = reader.Read([]byte{0}) {
			read.Add(1)
		}
	}()
	const rounds = 200
	inTime := 0
	for sent := range int32(rounds) {
		_, err := writer.Write([]byte{0})
		Must(t, err)
		Yield(yieldBytes)
		if read.Load() > sent {
			inTime++
		}
	}
	// The scheduler looks at the queue of those that yielded once in 61 turns.
	Equal(t, "most bytes were read during the yield", inTime > rounds/2, true)
}
