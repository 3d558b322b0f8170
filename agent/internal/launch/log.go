package launch

import (
	"fmt"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/internal/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Of a longer log, the start and the end are kept.
const (
	logStartBytes = 8 << 20
	logEndBytes   = 256 << 10
	failureBytes  = 4 << 10
)

// log turns a launch's output into records, with its secrets masked.
type log struct {
	secrets *Secrets
	emit    func(*pb.Log)

	mu sync.Mutex
	// undecided may be the start of a secret.
	undecided []byte
	offset    int64
	// overflow counts the bytes past logStartBytes, of which end keeps the last.
	overflow int
	end      process.Tail
	// tail goes with a failure.
	tail process.Tail
}

func newLog(secrets *Secrets, emit func(*pb.Log)) *log {
	return &log{
		secrets: secrets, emit: emit,
		end: process.Tail{Size: logEndBytes}, tail: process.Tail{Size: failureBytes},
	}
}

func (l *log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.undecided = append(l.undecided, data...)
	l.maskAndSend(l.secrets.safeCut(l.undecided))
	return len(data), nil
}

func (l *log) maskAndSend(count int) {
	masked := []byte(l.secrets.Mask(string(l.undecided[:count])))
	l.undecided = slices.Delete(l.undecided, 0, count)
	_, _ = l.tail.Write(masked)
	if l.offset < logStartBytes {
		l.send(masked)
	} else {
		l.overflow += len(masked)
		_, _ = l.end.Write(masked)
	}
}

func (l *log) send(data []byte) {
	if len(data) > 0 {
		l.emit(&pb.Log{Offset: l.offset, Data: data})
		l.offset += int64(len(data))
	}
}

func (l *log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.maskAndSend(len(l.undecided))
	end := l.end.Bytes()
	if skipped := l.overflow - len(end); skipped > 0 {
		l.send(fmt.Appendf(nil, "\n[%d bytes left out: a log keeps its first %d MiB and its last %d KiB]\n",
			skipped, logStartBytes>>20, logEndBytes>>10))
	}
	l.send(end)
}
