package sampler

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestLevels(t *testing.T) {
	for level, lines := range map[pb.LogLevel][]string{
		pb.LogLevel_LOG_LEVEL_ERROR: {
			"(EngineCore pid=7) ERROR 01-04 11:00:00 [core.py:1] it broke", "torch.OutOfMemoryError: out of memory",
			"0.02.120.554 E srv  send_error: task id = 3", "E0104 11:00:00.1 worker.cc:3] lost", "panic: nil map",
		},
		pb.LogLevel_LOG_LEVEL_WARNING: {
			"WARNING 01-04 [x.py:1] retrying after ValueError", "0.02.120.554 W slot update: context shift",
			"x.py:3: UserWarning: slow path", `time=1 level=warn msg="slow"`,
		},
		pb.LogLevel_LOG_LEVEL_UNSPECIFIED: {
			"INFO:     127.0.0.1:1 - prompt: what is an ERROR", "errors so far: none", "Everything is fine",
		},
	} {
		for _, line := range lines {
			Equal(t, line, levelOf(line), level)
		}
	}
}

func pickedFrom(l *Log) (lines []string) {
	for _, line := range l.take() {
		lines = append(lines, fmt.Sprint(line.Process, " ", line.ElapsedUs, " ", line.Text))
	}
	return lines
}

func atOneSecond() (time.Duration, bool) { return time.Second, true }

func TestOnlyNewsGoesOnTheAxis(t *testing.T) {
	var l Log
	l.Hear("a", []byte("request 4f2a took 3 ms\nWARNING cache is 90% full\n"))
	for _, want := range []string{
		"a 1000000 WARNING cache is 97% full|b 1000000 request 1 took 1 ms|a 1000000 compiling a graph",
		"a 1000000 WARNING cache is 97% full",
	} {
		l.follow(atOneSecond)
		l.Hear("a", []byte("request 9bc1 took 41 ms\nWARNING cache is 97% full\n\n\x1b[1mcompiling"))
		l.Hear("b", []byte("request 1 took 1 ms\n"))
		l.Hear("a", []byte(" a graph\x1b[0m\nWARNING cache is 99% full\n"))
		Equal(t, "picked", strings.Join(pickedFrom(&l), "|"), want)
	}
}

func TestAFloodOfLinesLeavesRoomForAnError(t *testing.T) {
	var l Log
	l.follow(atOneSecond)
	for i := range maxKinds + 10 {
		l.Hear("", fmt.Appendf(nil, "prompt %c%c%c\n", 'a'+i%26, 'a'+i/26%26, 'a'+i/676))
	}
	l.Hear("", []byte("ERROR \xff"+strings.Repeat("é", 5000)+"\n"))
	lines := pickedFrom(&l)
	Equal(t, "lines", len(lines), linesPerLevel+1)
	Says(t, lines[linesPerLevel], "ERROR")
	AtMost(t, "length", len(lines[linesPerLevel]), keptBytes+20)
	Equal(t, "valid UTF-8", utf8.ValidString(lines[linesPerLevel]), true)
}
