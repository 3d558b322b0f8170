package gang

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxLineBytes = 4 << 10

// processLog is what the leader keeps of a process's output.
type processLog struct {
	tail *deploy.Excerpt

	mu sync.Mutex
	// awaited is nil once a line has matched it.
	awaited *regexp.Regexp
	// openLine is the start of a line whose end has not come.
	openLine []byte
}

// newProcessLog takes a pattern that the plan's check has compiled, or none.
func newProcessLog(pattern string) *processLog {
	log := &processLog{tail: deploy.NewExcerpt()}
	if pattern != "" {
		log.awaited = regexp.MustCompile(pattern)
	}
	return log
}

// noteLog may be called on no deployment, and for a log that is no process's.
func (d *Deployment) noteLog(name string, piece []byte) {
	if d != nil && d.logs[name] != nil {
		d.logs[name].add(piece)
	}
}

func (l *processLog) add(piece []byte) {
	_, _ = l.tail.Write(piece)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.awaited == nil {
		return
	}
	for line := range bytes.SplitSeq(slices.Concat(l.openLine, piece), []byte("\n")) {
		if l.awaited.MatchString(strings.TrimSuffix(ansi.Strip(string(line)), "\r")) {
			l.awaited = nil
			return
		}
		l.openLine = line[max(0, len(line)-maxLineBytes):]
	}
}

func (l *processLog) hasMatched() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.awaited == nil
}

func (l *processLog) describeEnd() string {
	tail := strings.TrimSpace(string(l.tail.Bytes()))
	if tail == "" {
		return "has logged nothing"
	}
	return fmt.Sprintf("last logged %.150q", text.Line(tail[strings.LastIndexByte(tail, '\n')+1:]))
}
