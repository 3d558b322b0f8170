package stream

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// yieldBytes take about 50 µs to encode or to hash. Less work than that is not worth the system calls of a yield.
const yieldBytes = 64 << 10

// Yield lets every stream that has bytes waiting read and time them, before the caller works on so many bytes of its
// own. Go polls the network only when a core has nothing else to run, or after 10 ms, so runtime.Gosched would not do.
// Callers pass one to a poll, so many requests that are encoded at once delay a stream no more than one does.
func Yield(bytes int) {
	if bytes < yieldBytes {
		return
	}
	nextPoll.await()
	// The streams that the same poll woke go first.
	runtime.Gosched()
}

// longWork has a place for each core.
var longWork = make(chan struct{}, runtime.GOMAXPROCS(0))

// AwaitTurn comes before work on so many bytes that yields on its way. Such work is done in order, since turns that
// all advanced together would all end late, and hold all their copies at once.
func AwaitTurn(bytes int) (done func()) {
	if bytes < yieldBytes {
		return func() {}
	}
	longWork <- struct{}{}
	Yield(bytes)
	return func() { <-longWork }
}

// pollSignal is a pipe, through which a goroutine has the network poller wake it.
type pollSignal struct {
	mu             sync.Mutex
	reader, writer *os.File
}

var nextPoll pollSignal

func (p *pollSignal) await() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reader == nil {
		var err error
		if p.reader, p.writer, err = os.Pipe(); err != nil {
			// The host is out of descriptors, which the next connection reports.
			return
		}
	}
	// An open pipe has no cause to fail here.
	raw, _ := p.reader.SyscallConn()
	signal := []byte{0}
	written := false
	_ = raw.Read(func(fd uintptr) (done bool) {
		if written {
			_, _ = syscall.Read(int(fd), signal)
			return true
		}
		_, err := p.writer.Write(signal)
		written = true
		return err != nil
	})
}
