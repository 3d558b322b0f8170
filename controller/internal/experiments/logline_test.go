package experiments

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestProgressKeepsTheLastLineThatSaysAnything(t *testing.T) {
	for _, c := range []struct {
		pieces []string
		want   string
	}{
		{[]string{"one\ntwo\n", " \n\n"}, "two"},
		{[]string{"one\nlo", "ad", "ing\n"}, "loading"},
		{[]string{"one\n", "two"}, "two"},
		{[]string{"[healthy, but 503]\n", "[healthy, but 500]\n", "POST /v1\n"}, "[healthy, but 500]"},
		{[]string{"10%\r", "\x1b[32m20%\x1b[0m\r"}, "20%"},
		{[]string{strings.Repeat("x", 300), "y"}, strings.Repeat("x", 200) + "…"},
	} {
		progress := &pb.Progress{}
		for _, piece := range c.pieces {
			noteLogLine(progress, "", []byte(piece))
		}
		Equal(t, fmt.Sprintf("%q", c.pieces), progress.LastLogLine, c.want)
	}
}

func TestALaunchShowsOnlyItsOwnLog(t *testing.T) {
	progress := &pb.Progress{}
	for _, record := range []*pb.Record{
		{Incarnation: "2-b", Body: &pb.Record_Launch{}},
		{Incarnation: "2-b", Body: &pb.Record_Log{Log: &pb.Log{Data: []byte("loading\n")}}},
		{Incarnation: "1-a", Body: &pb.Record_Log{Log: &pb.Log{Data: []byte("shutting down\n")}}},
		{Incarnation: "1-a", Body: &pb.Record_Stop{}},
	} {
		addProgress(progress, record, time.Time{})
	}
	Equal(t, "last line", progress.LastLogLine, "loading")
}

func TestTheLastLineIsOfOneProcess(t *testing.T) {
	progress := &pb.Progress{}
	for _, step := range []struct{ log, piece, want string }{
		{"build-b/node/1", "compiling", "build-b node/1 compiling"},
		{"2-b", "", "2-b  "},
		{"2-b/prefill/0", "load", "2-b prefill/0 load"},
		{"2-b/decode/0", "\n", "2-b prefill/0 load"},
		{"2-b/prefill/0", "ing", "2-b prefill/0 loading"},
		{"2-b/decode/0.1", "joining", "2-b decode/0.1 joining"},
		{"1-a/decode/0.1", "bye", "2-b decode/0.1 joining"},
		{"2-b", "hook", "2-b  hook"},
	} {
		record := &pb.Record{Incarnation: step.log, Body: &pb.Record_Log{Log: &pb.Log{Data: []byte(step.piece)}}}
		if step.piece == "" {
			record.Body = &pb.Record_Launch{}
		}
		addProgress(progress, record, time.Time{})
		Equal(t, step.log, progress.Incarnation+" "+progress.LastLogWriter+" "+progress.LastLogLine, step.want)
	}
}
