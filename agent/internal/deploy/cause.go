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

// maxLineBytes is how much of each line is looked at.
const maxLineBytes = 1000

var (
	// errorLine matches how Python, argparse, Rust, Go, C++ and llama.cpp state an error, past any prefix of a logger.
	errorLine = regexp.MustCompile(`(?:\b[\w.]*(?:Error|Exception): \S.*|[\w.]+(?:Error|Exception)$|` +
		`\b(?:CUDA )?error(?: loading model)?: \S.*|\bpanicked at .*|^panic: .*|what\(\): .*|GGML_ASSERT.*)`)
	warningLine = regexp.MustCompile(`\bWARN(?:ING)?\b|Warning: |^\s*(?:raise|except) `)
	// consequence matches what a server's other processes say once one has died.
	consequence = regexp.MustCompile(`(?i)see (?:the )?(?:root cause|stack trace)|(?:is dead|died|exited) |` +
		`EngineDeadError|EngineGenerateError|CancelledError|BrokenPipeError|EOFError|` +
		`Connection (?:reset|closed) by peer`)
	errorWords = [][]byte{[]byte("rror"), []byte("xception"), []byte("panic"), []byte("what()"), []byte("ASSERT")}
)

// lastError follows a log for the error that ended its program. That is seldom in the last lines: tracebacks of other
// processes follow it, and a server may then kill itself. Earlier errors were survived.
type lastError struct {
	line               []byte
	cause, consequence string
}

func (e *lastError) observe(output []byte) {
	for line := range bytes.Lines(output) {
		e.line = append(e.line, line[:min(len(line), maxLineBytes-len(e.line))]...)
		if bytes.HasSuffix(line, []byte("\n")) {
			e.endLine()
		}
	}
}

func (e *lastError) endLine() {
	raw := e.line
	e.line = e.line[:0]
	if !slices.ContainsFunc(errorWords, func(word []byte) bool { return bytes.Contains(raw, word) }) {
		return
	}
	line := strings.TrimSpace(terminal.Plain(raw))
	switch stated := errorLine.FindString(line); {
	case stated == "" || warningLine.MatchString(line):
	case consequence.MatchString(stated):
		e.consequence = cmp.Or(e.consequence, stated)
	default:
		e.cause = stated
	}
}

func (e *lastError) stated() string {
	e.endLine()
	return text.Line(cmp.Or(e.cause, e.consequence))
}

// lastError returns the last error that the server logged, since it became ready if it did. It may be empty.
func (c *commands) lastError() string {
	if c.log == nil {
		return ""
	}
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return c.log.lastError.stated()
}

// forgetErrors is for a server that has become ready, and so has survived what it logged.
func (c *commands) forgetErrors() {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	c.log.lastError = lastError{}
}
