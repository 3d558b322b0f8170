package report

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Progress shows an experiment as it runs: redrawn in place on a terminal, and otherwise as a line for each change.
type Progress struct {
	to   *os.File
	live bool

	mu    sync.Mutex
	drawn int
	// said holds the last line about each subject.
	said map[string]string
}

// NewProgress shows progress on a file.
func NewProgress(to *os.File) *Progress {
	return &Progress{to: to, live: term.IsTerminal(int(to.Fd())) && os.Getenv("TERM") != "dumb", said: map[string]string{}}
}

// Show takes the latest status.
func (p *Progress) Show(s *pb.Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var running []string
	for _, a := range s.Attempts {
		subject, lead := a.Key.String(), fmt.Sprintf("block %d on %s: ", a.Key.Block, a.AgentName)
		switch {
		case !isOpen(a):
			p.sayOnce(subject, "end", strings.TrimSuffix(lead+attemptState(a)+": "+activity(a), ": "))
		case p.live:
			running = append(running, "  "+lead+activity(a))
		default:
			p.sayOnce(subject, a.Progress.GetIncarnation()+a.Progress.GetLane(), lead+activity(a))
		}
	}
	if p.live {
		p.draw(slices.Concat([]string{StatusLine(s)}, s.Waiting, running))
		return
	}
	p.sayOnce("experiment", fmt.Sprint(s.Experiment.State, s.BlocksComplete), StatusLine(s))
	// A local agent takes a moment to connect, which is no news.
	if len(s.Waiting) > 0 && (!s.Experiment.Local || len(s.Attempts) > 0) {
		p.sayOnce("waiting", fmt.Sprint(s.Waiting), strings.Join(s.Waiting, "; "))
	}
}

func (p *Progress) sayOnce(subject, state, line string) {
	if said, ok := p.said[subject]; !ok || said != state {
		p.said[subject] = state
		p.draw(nil)
		fmt.Fprintln(p.to, text.Line(line))
	}
}

// Write prints a log line above the live ones.
func (p *Progress) Write(line []byte) (int, error) {
	p.Clear()
	return p.to.Write(line)
}

// Clear takes the live lines off the screen.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draw(nil)
}

// draw keeps within the window, since a line that wraps or scrolls cannot be erased.
func (p *Progress) draw(lines []string) {
	var out strings.Builder
	if p.drawn > 0 {
		out.WriteString("\r" + ansi.CursorUp(p.drawn) + ansi.EraseScreenBelow)
	}
	width, height, _ := term.GetSize(int(p.to.Fd()))
	lines = lines[:min(len(lines), max(1, cmp.Or(height, 24)-1))]
	for _, line := range lines {
		out.WriteString(ansi.Truncate(text.Line(line), cmp.Or(width, 80)-1, "…") + "\n")
	}
	p.drawn = len(lines)
	fmt.Fprint(p.to, out.String())
}
