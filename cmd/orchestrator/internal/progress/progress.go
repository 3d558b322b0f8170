// Package progress shows an experiment as it runs.
//
// progress.go has the Display, and study.go shows a study on it.
package progress

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// reminderInterval is how often a file gets a line about a server that is still starting.
const reminderInterval = 30 * time.Second

// Display is redrawn in place on a terminal, and otherwise prints a line for each change.
type Display struct {
	to io.Writer
	// window gives a terminal's size. It is nil where lines cannot be redrawn.
	window func() (width, height int)

	mu         sync.Mutex
	linesDrawn int
	// lastSaid holds the state that each subject had in its last line.
	lastSaid map[string]string
	// ticking is shown again each second, since a launch that prints nothing changes no status.
	ticking *pb.Status
}

// New shows progress on a file.
func New(to *os.File) *Display {
	d := &Display{to: to, lastSaid: map[string]string{}}
	if term.IsTerminal(int(to.Fd())) && os.Getenv("TERM") != "dumb" {
		d.window = func() (int, int) {
			// A terminal that does not tell its size gives zeros.
			width, height, _ := term.GetSize(int(to.Fd()))
			return cmp.Or(width, 80), cmp.Or(height, 24)
		}
	}
	return d
}

// Show takes the latest status.
func (d *Display) Show(s *pb.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ticking = s
	d.show(s)
}

func (d *Display) tick(s *pb.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ticking == s {
		d.show(s)
	}
}

func (d *Display) show(s *pb.Status) {
	if slices.ContainsFunc(s.Attempts, listing.IsWaitingForServer) {
		time.AfterFunc(time.Second, func() { d.tick(s) })
	}
	now := time.Now()
	live := d.window != nil
	var running []string
	for _, a := range s.Attempts {
		subject := a.Key.String()
		lead := fmt.Sprintf("block %d on %s: ", a.Key.Block, listing.Runners(a))
		switch {
		case !experiment.IsOpen(a):
			line := lead + experiment.AttemptStateName(a.State) + ": " + listing.Activity(a)
			d.sayOnce(subject, "end", strings.TrimSuffix(line, ": "))
		case live:
			running = append(running, "  "+lead+listing.LiveActivity(a, now))
		default:
			d.sayOnce(subject, stageOf(a, now), lead+listing.LiveActivity(a, now))
		}
	}
	if live {
		d.draw(slices.Concat([]string{listing.StatusLine(s)}, s.Waiting, running))
		return
	}
	d.sayOnce("experiment", fmt.Sprint(s.Experiment.PlainState, s.BlocksComplete), listing.StatusLine(s))
	// A local agent takes a moment to connect, which is no news.
	if len(s.Waiting) > 0 && (!s.Experiment.Local || len(s.Attempts) > 0) {
		d.sayOnce("waiting", fmt.Sprint(s.Waiting), strings.Join(s.Waiting, "; "))
	}
}

// stageOf changes whenever a file should get another line about the attempt.
func stageOf(a *pb.Attempt, now time.Time) string {
	stage := a.Progress.GetIncarnation() + a.Progress.GetLane()
	if listing.IsWaitingForServer(a) {
		stage += fmt.Sprint(int(now.Sub(time.UnixMicro(a.Progress.BeganUnixUs)) / reminderInterval))
	}
	return stage
}

func (d *Display) sayOnce(subject, state, line string) {
	if last, said := d.lastSaid[subject]; said && last == state {
		return
	}
	d.lastSaid[subject] = state
	fmt.Fprint(d.to, d.erasure()+text.Line(line)+"\n")
}

// Write prints a log line above the live ones.
func (d *Display) Write(line []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprint(d.to, d.erasure())
	return d.to.Write(line)
}

// Clear takes the live lines off the screen.
func (d *Display) Clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ticking = nil
	fmt.Fprint(d.to, d.erasure())
}

// erasure returns what takes the live lines off the screen, and forgets them.
func (d *Display) erasure() string {
	if d.linesDrawn == 0 {
		return ""
	}
	codes := "\r" + ansi.CursorUp(d.linesDrawn) + ansi.EraseScreenBelow
	d.linesDrawn = 0
	return codes
}

// draw keeps within the window, since a line that wraps or scrolls cannot be erased.
func (d *Display) draw(lines []string) {
	width, height := d.window()
	lines = lines[:min(len(lines), max(1, height-1))]
	var out strings.Builder
	out.WriteString(d.erasure())
	for _, line := range lines {
		out.WriteString(ansi.Truncate(text.Line(line), width-1, "…") + "\n")
	}
	d.linesDrawn = len(lines)
	fmt.Fprint(d.to, out.String())
}
