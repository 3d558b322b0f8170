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

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/terminal"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A page shows this much of the end of a log.
const (
	maxLogBytes = 1 << 20
	maxLogLines = 1000
	// maxLogSpans bounds the time that a log of many colours takes.
	maxLogSpans = 5000
)

type shownLog struct {
	launch
	// About says whose log it is.
	About string
	// Chosen is set if the address names it. Otherwise the page moves on to the next launch.
	Chosen bool
	// Writer says which of the launch's logs this is. Only on a gang are there Writers to choose from.
	Writer  writerLog
	Writers []writerLog
	Lines   []logLine
	// Cut is set if the log has more before these lines.
	Cut bool
	// Dropped counts the bytes that the agent left out of a log that was too long.
	Dropped int64
}

// logLine is a line in the terms of the style sheet. A template would take several times as long to work them out.
type logLine struct {
	Offset int
	Spans  []logSpan
}

type logSpan struct{ Text, Classes string }

// LogName is as `orchestrator logs` takes it.
func (l *shownLog) LogName() string { return l.Writer.name() }

// LogKey names the very log within its experiment.
func (l *shownLog) LogKey() string {
	if len(l.Writers) == 0 {
		return l.Key()
	}
	return l.Writer.Key()
}

// Loss says what is missing from the log as it is stored, and so from its download too.
func (l *shownLog) Loss() string {
	start, end := humanize.IBytes(experiment.LogStartBytes), humanize.IBytes(experiment.LogEndBytes)
	hasEnd := l.attempt.State == experiment.AttemptComplete || l.attempt.State == experiment.AttemptFailed
	switch {
	case l.Dropped > 0:
		return fmt.Sprintf("%s was dropped from the middle of this log. Its first %s and its last %s were kept.",
			humanize.IBytes(uint64(l.Dropped)), start, end)
	case l.Size < experiment.LogStartBytes || hasEnd:
		return ""
	}
	return fmt.Sprintf("This log has reached the limit of %s, so newer output may be missing. "+
		"Its last %s is added when the process exits, if the agent is still connected.", start, end)
}

// chooseLog returns nil until a launch has begun.
func (d dashboard) chooseLog(snapshot *pb.Snapshot, r *http.Request) (shown *shownLog, err error) {
	shown = &shownLog{launch: likeliestLog(snapshot), Chosen: r.PathValue("log") != ""}
	var writer string
	if shown.Chosen {
		if shown.attempt, _, err = d.namedLog(snapshot, r); err != nil {
			return nil, err
		}
		shown.Name, writer = experiment.SplitLogName(r.PathValue("log"))
	}
	if shown.attempt == nil {
		return nil, nil
	}
	shown.About = fmt.Sprintf("%s, in block %d", shown.meaning(snapshot.Schedule), shown.attempt.Key.Block)
	d.chooseWriter(snapshot.Schedule, shown, writer)
	return shown, shown.read(d.Store.LogPath(shown.attempt.Key, shown.LogName()))
}

// namedLog takes BLOCK-ATTEMPT, or ATTEMPT alone. That is enough for a launch, whose name no other block has. Every
// block has the same builds, and then it means one that failed, or else one that printed something.
func (d dashboard) namedLog(snapshot *pb.Snapshot, r *http.Request) (*pb.Attempt, string, error) {
	name := r.PathValue("log")
	owner, writer := experiment.SplitLogName(name)
	if writer == leadersNode {
		name = owner
	}
	named := slices.DeleteFunc(slices.Clone(snapshot.Attempts), func(a *pb.Attempt) bool {
		spellings := []string{attemptName(a.Key), fmt.Sprint(a.Key.Attempt)}
		return !slices.Contains(spellings, r.PathValue("attempt")) || !experiment.HasLog(snapshot.Schedule, a, name)
	})
	if len(named) == 0 {
		return nil, "", status.Errorf(codes.NotFound, "no block that has started has a log %.100q", name)
	}
	at := slices.IndexFunc(named, func(a *pb.Attempt) bool { return slices.Contains(a.FailedLaunches, owner) })
	if at < 0 {
		at = slices.IndexFunc(named, func(a *pb.Attempt) bool { return d.logSize(a.Key, name) > 0 })
	}
	return named[max(0, at)], name, nil
}

// likeliestLog is that of the failure that ended the experiment, or else of the first launch that runs, or else of one
// that failed, or else of the last.
func likeliestLog(snapshot *pb.Snapshot) (likeliest launch) {
	best := -1
	for _, attempt := range snapshot.Attempts {
		names := ownerNames(snapshot.Schedule, attempt)
		for _, name := range append(slices.Clone(attempt.FailedLaunches), attempt.Progress.GetIncarnation()) {
			l := launch{attempt: attempt, Name: name}
			if rank := l.interest(); (rank > best || best == 0) && slices.Contains(names, name) {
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
	if past := l.Size - experiment.LogStartBytes; past > 0 {
		l.Dropped = experiment.DroppedFromLog(end[max(0, int64(len(end))-past):])
	}
	if l.Size > maxLogBytes {
		// The cut may lie inside a character or a sequence.
		end = end[bytes.IndexAny(end[:len(end)/2], "\r\n")+1:]
	}
	// Progress bars may be drawn over earlier lines, so more are read than are shown.
	end = lastLines(end, 2*maxLogLines)
	skipped := int(l.Size) - len(end)
	lines, more := terminal.Show(end, maxLogLines)
	l.Lines = logLinesOf(lines, skipped)
	l.Cut = more || skipped > 0
	return nil
}

func lastLines(content []byte, count int) []byte {
	start := len(content)
	for range count + 1 {
		start = bytes.LastIndexByte(content[:start], '\n')
		if start < 0 {
			return content
		}
	}
	return content[start+1:]
}

// logLinesOf keeps the styles of as many lines as it can, from the last.
func logLinesOf(lines []terminal.Line, skipped int) []logLine {
	shown := make([]logLine, len(lines))
	spans := 0
	for i, line := range slices.Backward(lines) {
		spans += len(line.Spans)
		if spans > maxLogSpans {
			line.Spans = []terminal.Span{{Text: line.Text()}}
		}
		shown[i].Offset = skipped + line.Offset
		for _, span := range line.Spans {
			shown[i].Spans = append(shown[i].Spans, logSpan{Text: text.Line(span.Text), Classes: classesOf(span.Style)})
		}
	}
	return shown
}

func classesOf(style terminal.Style) string {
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
