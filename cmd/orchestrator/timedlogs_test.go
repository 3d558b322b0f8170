package main

import (
	"strings"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestTimedLogsPrintWholeLinesOnceAcrossABreak(t *testing.T) {
	var out strings.Builder
	printer := &timedLogs{to: &out, byTitle: map[string]*timedLog{}}
	add := func(launch, data string, second int) {
		at := time.Date(2026, 1, 1, 9, 0, second, 0, time.Local).UnixMicro()
		Must(t, printer.add(&pb.LogsResponse{
			Block: 1, Attempt: 1, Incarnation: launch, Data: []byte(data), UnixUs: at,
		}))
	}
	add("1-a", "\x1b[1mone\x1b[0m\r\ncaf\xc3", 1)
	add("2-b", "10%\r20%\a\r", 2)
	printer.startOver()
	add("1-a", "\x1b[1mone", 1)
	add("1-a", "\x1b[0m\r\ncaf\xc3\xa9\nlast\n", 3)
	SameText(t, "output", out.String(), `==> 1-a (block 1, attempt 1) <==
09:00:01.000 one
==> 2-b (block 1, attempt 1) <==
09:00:02.000 10%
09:00:02.000 20%\a
==> 1-a (block 1, attempt 1) <==
09:00:01.000 café
09:00:03.000 last
`)
}
