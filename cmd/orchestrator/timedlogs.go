package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// timedLogs prints logs a line at a time, each with the time at which its agent read it.
type timedLogs struct {
	to        io.Writer
	logs      []*timedLog
	byTitle   map[string]*timedLog
	lastShown *timedLog
}

type timedLog struct {
	title string
	// taken counts the bytes that were printed or wait in line, and received those of the current connection.
	taken, received int
	// line has not ended yet. It began at unixUs.
	line   []byte
	unixUs int64
}

func (s *session) printTimedLogs(ctx context.Context, to io.Writer, request *pb.LogsRequest) error {
	printer := &timedLogs{to: to, byTitle: map[string]*timedLog{}}
	err := s.Retry(ctx, func() error {
		printer.startOver()
		for piece, err := range client.Messages(s.Experiments.Logs(ctx, request)) {
			if err != nil {
				return err
			}
			if err := printer.add(piece); err != nil {
				return err
			}
		}
		return nil
	})
	for _, log := range printer.logs {
		if err := printer.endLine(log); err != nil {
			return err
		}
	}
	return err
}

// startOver is for a new connection, which sends every log from its start.
func (p *timedLogs) startOver() {
	for _, log := range p.logs {
		log.received = 0
	}
}

func (p *timedLogs) add(piece *pb.LogsResponse) error {
	title := logTitle(piece)
	log := p.byTitle[title]
	if log == nil {
		log = &timedLog{title: title}
		p.byTitle[title] = log
		p.logs = append(p.logs, log)
	}
	fresh := piece.Data[min(len(piece.Data), log.taken-log.received):]
	log.received += len(piece.Data)
	log.taken += len(fresh)
	for len(fresh) > 0 {
		if len(log.line) == 0 {
			log.unixUs = piece.UnixUs
		}
		// A progress bar ends each of its states with a carriage return.
		end := bytes.IndexAny(fresh, "\r\n")
		if end < 0 {
			log.line = append(log.line, fresh...)
			return nil
		}
		log.line = append(log.line, fresh[:end]...)
		fresh = fresh[end+1:]
		if err := p.endLine(log); err != nil {
			return err
		}
	}
	return nil
}

func (p *timedLogs) endLine(log *timedLog) error {
	if len(log.line) == 0 {
		return nil
	}
	lead := ""
	if p.lastShown != log {
		lead = log.title + "\n"
		p.lastShown = log
	}
	clock := "--:--:--.---"
	if log.unixUs > 0 {
		clock = time.UnixMicro(log.unixUs).Format("15:04:05.000")
	}
	_, err := fmt.Fprintf(p.to, "%s%s %s\n", lead, clock, text.Lines(ansi.Strip(string(log.line))))
	log.line = log.line[:0]
	return err
}

func logTitle(piece *pb.LogsResponse) string {
	return fmt.Sprintf("==> %s (block %d, attempt %d) <==", piece.Incarnation, piece.Block, piece.Attempt)
}
