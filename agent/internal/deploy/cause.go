package deploy

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/terminal"
)

const (
	// maxLineBytes is how much of each line is looked at.
	maxLineBytes   = 1000
	maxFirstErrors = 3
)

var (
	// errorLine matches how Python, argparse, Rust, Go, C++ and llama.cpp state an error, past any prefix of a logger.
	errorLine = regexp.MustCompile(`(?:\b[\w.]*(?:Error|Exception): \S.*|[\w.]+(?:Error|Exception)$|` +
		`\b(?:CUDA )?error(?: loading model)?: \S.*|\bpanicked at .*|^panic: .*|what\(\): .*|GGML_ASSERT.*)`)
	warningLine = regexp.MustCompile(`\bWARN(?:ING)?\b|Warning: |^\s*(?:raise|except) `)
	// consequence matches what a server's other processes say once one has died.
	consequence = regexp.MustCompile(`(?i)see (?:the )?(?:root cause|stack trace)|(?:is dead|died|exited) |` +
		`EngineDeadError|EngineGenerateError|CancelledError|BrokenPipeError|EOFError|` +
		`Connection (?:reset|closed) by peer`)
	// outOfMemory matches how PyTorch, CUDA, HIP, ggml and C++ say so, with or without the name of an error.
	outOfMemory = regexp.MustCompile(`(?i)(?:[\w.]*(?:error|failed): |\b(?:CUDA|HIP) )out of memory.*|` +
		`[\w.]*MemoryError\b.*|std::bad_alloc`)
	errorWords = [][]byte{
		[]byte("rror"), []byte("xception"), []byte("panic"), []byte("what()"), []byte("ASSERT"), []byte("of memory"),
	}
)

// errorKind orders errors by how much they explain.
type errorKind int

const (
	consequenceError errorKind = iota + 1
	ownError
	memoryError
)

// loggedError is a line that states an error, and its place in the log.
type loggedError struct {
	kind         errorKind
	line, stated string
	from, to     int64
}

// errorFinder follows a log for the error that ended its program. That is seldom in the last lines: tracebacks of other
// processes follow it, and a server may then kill itself. Of a program's own errors the last counts, since earlier
// ones were survived. But whatever follows a lack of memory comes of it.
type errorFinder struct {
	// seen counts bytes, and lineAt is where the open line began.
	seen, lineAt int64
	line         []byte
	cause        loggedError
	// first holds the first few errors that differ, one of which may be the cause after all.
	first []loggedError
}

func (e *errorFinder) observe(output []byte) {
	for line := range bytes.Lines(output) {
		e.seen += int64(len(line))
		e.line = append(e.line, line[:min(len(line), maxLineBytes-len(e.line))]...)
		if bytes.HasSuffix(line, []byte("\n")) {
			e.endLine()
		}
	}
}

func (e *errorFinder) endLine() {
	found := errorIn(e.line)
	found.from, found.to = e.lineAt, e.seen
	e.line = e.line[:0]
	e.lineAt = e.seen
	if found.kind > e.cause.kind || found.kind == ownError && e.cause.kind == ownError {
		e.cause = found
	}
	isSame := func(earlier loggedError) bool { return earlier.stated == found.stated }
	if found.kind >= ownError && len(e.first) < maxFirstErrors && !slices.ContainsFunc(e.first, isSame) {
		e.first = append(e.first, found)
	}
}

// errorIn has no kind where the line states no error.
func errorIn(raw []byte) loggedError {
	if !slices.ContainsFunc(errorWords, func(word []byte) bool { return bytes.Contains(raw, word) }) {
		return loggedError{}
	}
	line := strings.TrimSpace(terminal.Plain(raw))
	memory := outOfMemory.FindString(line)
	found := loggedError{kind: ownError, line: line, stated: cmp.Or(errorLine.FindString(line), memory)}
	switch {
	case found.stated == "" || warningLine.MatchString(line):
		return loggedError{}
	case memory != "":
		found.kind = memoryError
	case consequence.MatchString(found.stated):
		found.kind = consequenceError
	}
	return found
}

func (e *errorFinder) stated() string {
	e.endLine()
	return text.Line(e.cause.stated)
}

// worthShowing lists the first errors and the cause, in the log's order.
func (e *errorFinder) worthShowing() []loggedError {
	isCause := func(logged loggedError) bool { return logged.stated == e.cause.stated }
	if e.cause.kind == 0 || slices.ContainsFunc(e.first, isCause) {
		return e.first
	}
	return append(slices.Clone(e.first), e.cause)
}

func (e *errorFinder) forget() {
	e.cause = loggedError{}
	e.first = nil
}

// lastError returns the error that ended the server, of those since it became ready if it did. It may be empty.
func (c *commands) lastError() string {
	if c.log == nil {
		return ""
	}
	return c.log.excerpt.cause()
}

// forgetErrors is for a server that has become ready, and so has survived what it logged.
func (c *commands) forgetErrors() { c.log.excerpt.forgetErrors() }
