package deploy

import (
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	logStartBytes = experiment.LogStartBytes
	logEndBytes   = experiment.LogEndBytes
	openingBytes  = 1 << 20
)

// Log turns a command's output into records, with its secrets masked.
type Log struct {
	secrets *Secrets
	emit    func(*pb.Log)

	mu sync.Mutex
	// undecided may be the start of a secret.
	undecided []byte
	offset    int64
	// overflow counts the bytes past logStartBytes, of which end keeps the last.
	overflow int
	end      process.Tail
	// excerpt goes with a failure.
	excerpt *Excerpt
	// opening is where an engine states its configuration.
	opening []byte
}

// NewLog returns a log that the caller must close.
func NewLog(secrets *Secrets, emit func(*pb.Log)) *Log {
	return &Log{
		secrets: secrets, emit: emit,
		end: process.Tail{Size: logEndBytes}, excerpt: NewExcerpt(),
	}
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.undecided = append(l.undecided, data...)
	l.maskAndSend(l.secrets.SafeCut(l.undecided))
	return len(data), nil
}

func (l *Log) maskAndSend(count int) {
	masked := []byte(l.secrets.Mask(string(l.undecided[:count])))
	l.undecided = slices.Delete(l.undecided, 0, count)
	_, _ = l.excerpt.Write(masked)
	l.opening = append(l.opening, masked[:min(len(masked), openingBytes-len(l.opening))]...)
	if l.offset < logStartBytes {
		l.send(masked)
	} else {
		l.overflow += len(masked)
		_, _ = l.end.Write(masked)
	}
}

func (l *Log) send(data []byte) {
	if len(data) > 0 {
		l.emit(&pb.Log{Offset: l.offset, Data: data, UnixUs: time.Now().UnixMicro()})
		l.offset += int64(len(data))
	}
}

// Flush gives up waiting for the rest of what looked like a secret.
func (l *Log) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.maskAndSend(len(l.undecided))
}

// Opening returns the start of the output.
func (l *Log) Opening() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.opening)
}

// Tail returns the end of the output, after the errors that came before it.
func (l *Log) Tail() []byte { return l.excerpt.Bytes() }

// Close sends the end of a log that was too long.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.maskAndSend(len(l.undecided))
	end := l.end.Bytes()
	if skipped := l.overflow - len(end); skipped > 0 {
		l.send(experiment.LogGap(skipped))
	}
	l.send(end)
}
