package dashboard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/terminal"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A page shows this much of the end of a log.
const (
	maxLogBytes = 1 << 20
	maxLogLines = 2000
	// maxLogSpans bounds the time that a log of many colours takes.
	maxLogSpans = 10_000
)

type shownLog struct {
	launch
	// Chosen is set if the address names it. Otherwise the page moves on to the next launch.
	Chosen bool
	Lines  []terminal.Line
	// Cut is set if the log has more before these lines.
	Cut bool
}

// chooseLog returns nil until a launch has begun.
func (d dashboard) chooseLog(snapshot *pb.Snapshot, r *http.Request) (shown *shownLog, err error) {
	shown = &shownLog{launch: likeliestLog(snapshot), Chosen: r.PathValue("incarnation") != ""}
	if shown.Chosen {
		if shown.launch, err = namedLog(snapshot, r); err != nil {
			return nil, err
		}
	}
	if shown.attempt == nil {
		return nil, nil
	}
	return shown, shown.read(d.Store.LogPath(shown.attempt.Key, shown.Name))
}

func namedLog(snapshot *pb.Snapshot, r *http.Request) (launch, error) {
	name := r.PathValue("incarnation")
	for _, attempt := range snapshot.Attempts {
		if fmt.Sprint(attempt.Key.Attempt) == r.PathValue("attempt") && hasLog(snapshot.Schedule, attempt, name) {
			return launch{attempt: attempt, Name: name}, nil
		}
	}
	return launch{}, status.Errorf(codes.NotFound, "no block that has started has an incarnation %.100q", name)
}

func hasLog(schedule *pb.Schedule, attempt *pb.Attempt, name string) bool {
	return slices.Contains(experiment.LogNames(schedule, attempt), name)
}

// likeliestLog is that of the failure that ended the experiment, or else of the first launch that runs, or else of one
// that failed, or else of the last.
func likeliestLog(snapshot *pb.Snapshot) (likeliest launch) {
	best := -1
	for _, attempt := range snapshot.Attempts {
		for _, name := range append(slices.Clone(failedLaunches(attempt)), attempt.Progress.GetIncarnation()) {
			l := launch{attempt: attempt, Name: name}
			if rank := l.interest(); (rank > best || best == 0) && hasLog(snapshot.Schedule, attempt, name) {
				likeliest = l
				best = rank
			}
		}
	}
	return likeliest
}

func (l launch) interest() int {
	switch state := l.State(); {
	case state == "failed" && l.attempt.Failure != "":
		return 3
	case state == "running":
		return 2
	case state == "failed":
		return 1
	}
	return 0
}

func (l *shownLog) read(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if l.Size, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	end := make([]byte, min(l.Size, maxLogBytes))
	if _, err := file.ReadAt(end, l.Size-int64(len(end))); err != nil {
		return err
	}
	if l.Size > maxLogBytes {
		// The cut may lie inside a character or a sequence.
		end = end[bytes.IndexAny(end[:len(end)/2], "\r\n")+1:]
	}
	l.Lines, l.Cut = terminal.Show(end, maxLogLines)
	l.Cut = l.Cut || l.Size > maxLogBytes
	spans := 0
	for i, line := range slices.Backward(l.Lines) {
		l.Lines[i].Offset += int(l.Size) - len(end)
		spans += len(line.Spans)
		if spans > maxLogSpans {
			l.Lines[i].Spans = []terminal.Span{{Text: line.Text()}}
		}
	}
	return nil
}

// Classes names the rules of the style sheet that give text a style.
func (shownLog) Classes(style terminal.Style) string {
	var classes []string
	for _, rule := range []struct {
		applies bool
		class   string
	}{
		{style.Ink > 0, "ink-" + hueOf(style.Ink)},
		{style.Background > 0, "on-" + hueOf(style.Background)},
		{style.Bold, "bold"},
		{style.Faint, "faint"},
		{style.Underline, "underline"},
	} {
		if rule.applies {
			classes = append(classes, rule.class)
		}
	}
	return strings.Join(classes, " ")
}

// hueOf takes a bright colour for its plain one, since each is shown in a shade that can be read.
func hueOf(colour uint8) string {
	return [...]string{"white", "black", "red", "green", "yellow", "blue", "magenta", "cyan"}[colour%8]
}
