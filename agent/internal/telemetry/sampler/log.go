package sampler

import (
	"bytes"
	"hash/fnv"
	"maps"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/terminal"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// Of each line, readBytes are looked at and keptBytes kept.
	readBytes = 1000
	keptBytes = 240
	// linesPerLevel bounds a phase, and maxKinds what a launch remembers.
	linesPerLevel = 8
	maxKinds      = 4096

	ordinary = pb.LogLevel_LOG_LEVEL_UNSPECIFIED
)

// levelMark finds how a line states its level: by a logger's word, by the letter of llama.cpp or glog, or as Python,
// Go and Rust report an error. The first mark counts, so a warning may speak of an error.
var levelMark = regexp.MustCompile(
	`(\b(?:ERROR|FATAL|CRITICAL)\b|(?i:\b(?:error|fatal): |level=error)|\w(?:Error|Exception)\b|\bpanic|` +
		`^(?:[\d.]+ )?[EF](?:\d{4})? )|` +
		`(\bWARN(?:ING)?\b|(?i:warn(?:ing)?: |level=warn)|^(?:[\d.]+ )?W(?:\d{4})? )|` +
		`\b(?:INFO|DEBUG)\b`)

func levelOf(line string) pb.LogLevel {
	switch mark := levelMark.FindStringSubmatch(line); {
	case mark != nil && mark[1] != "":
		return pb.LogLevel_LOG_LEVEL_ERROR
	case mark != nil && mark[2] != "":
		return pb.LogLevel_LOG_LEVEL_WARNING
	}
	return ordinary
}

// kindOf is the same for lines that differ only in words with digits, such as times, ids and counts.
func kindOf(line []byte) uint64 {
	hash := fnv.New64a()
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range bytes.FieldsFuncSeq(line, isGap) {
		if !bytes.ContainsFunc(word, unicode.IsDigit) {
			hash.Write(word)
		}
	}
	return hash.Sum64()
}

type lineKind struct {
	process string
	kind    uint64
}

// Log picks the lines of a launch's logs that go on the time axis: in each phase the first warning or error of each
// kind, and any other line of a kind that the process has never written before. Its zero value is ready.
type Log struct {
	mu sync.Mutex
	// unfinished is by process.
	unfinished map[string][]byte
	// known holds the kinds that are no news, with their levels.
	known map[lineKind]pb.LogLevel
	// clock is nil between phases.
	clock  Clock
	counts map[pb.LogLevel]int
	picked []*pb.LogLine
}

// Hear takes a piece of a process's output, in which secrets have been masked.
func (l *Log) Hear(process string, output []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known == nil {
		l.unfinished = map[string][]byte{}
		l.known = map[lineKind]pb.LogLevel{}
	}
	line := l.unfinished[process]
	for part := range bytes.Lines(output) {
		line = append(line, part[:min(len(part), readBytes-len(line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			l.consider(process, line)
			line = line[:0]
		}
	}
	l.unfinished[process] = line
}

func (l *Log) consider(process string, raw []byte) {
	key := lineKind{process: process, kind: kindOf(raw)}
	if _, isKnown := l.known[key]; isKnown {
		return
	}
	line := strings.TrimSpace(terminal.Plain(raw))
	level := levelOf(line)
	// Once the memory is full, nothing tells news from routine, but a warning is still one.
	isNews := level != ordinary || len(l.known) < maxKinds
	if len(l.known) < maxKinds {
		l.known[key] = level
	}
	if l.clock == nil || !isNews || line == "" || l.counts[level] == linesPerLevel {
		return
	}
	l.counts[level]++
	elapsed, _ := l.clock()
	l.picked = append(l.picked, &pb.LogLine{
		Process: process, ElapsedUs: max(0, elapsed.Microseconds()), Level: level, Kind: key.kind,
		Text: text.Clip(line, keptBytes),
	})
}

// follow begins a phase, or with no clock ends it.
func (l *Log) follow(clock Clock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock = clock
	l.counts = map[pb.LogLevel]int{}
	maps.DeleteFunc(l.known, func(_ lineKind, level pb.LogLevel) bool { return level != ordinary })
}

func (l *Log) take() []*pb.LogLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.picked
	l.picked = nil
	return taken
}
