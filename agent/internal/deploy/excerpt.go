package deploy

import (
	"fmt"
	"sync"

	"github.com/orchestrator/orchestrator/internal/system/process"
)

const excerptEndBytes = 4 << 10

// Excerpt is a writer that keeps what a failure shows of a log: the errors that came before its end, and the end.
type Excerpt struct {
	mu     sync.Mutex
	end    process.Tail
	errors errorFinder
}

// NewExcerpt returns an empty one.
func NewExcerpt() *Excerpt { return &Excerpt{end: process.Tail{Size: excerptEndBytes}} }

func (e *Excerpt) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.errors.observe(data)
	return e.end.Write(data)
}

// Bytes marks each place where the log is cut.
func (e *Excerpt) Bytes() (shown []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	end := e.end.Bytes()
	endAt := e.errors.seen - int64(len(end))
	var next int64
	skipTo := func(offset int64) {
		if offset > next {
			shown = fmt.Appendf(shown, "[… %d bytes left out …]\n", offset-next)
		}
	}
	for _, logged := range e.errors.worthShowing() {
		if logged.from < endAt {
			skipTo(logged.from)
			shown = fmt.Appendln(shown, logged.line)
			next = logged.to
		}
	}
	skipTo(endAt)
	return append(shown, end...)
}

// cause returns the error that ended the program. It may be empty.
func (e *Excerpt) cause() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.errors.stated()
}

func (e *Excerpt) forgetErrors() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.errors.forget()
}
