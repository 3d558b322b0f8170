package block

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sink takes a launch's records. It holds each failed row back for a moment: a server that is signalled together with
// its agent fails its requests before the agent hears of the interruption, and those rows are no evidence against it.
type sink struct {
	emit func(*pb.Record)
	// shown makes a message fit to be stored.
	shown func(string) string
	// confirm is set on a gang, where a failed row is evidence only if every member is still sound after it.
	confirm func() error

	mu   sync.Mutex
	held []*pb.Row
}

// Record passes a record on at once.
func (s *sink) Record(record *pb.Record) {
	switch body := record.Body.(type) {
	case *pb.Record_Ready:
		body.Ready.Notices = s.tidy(body.Ready.Notices)
	case *pb.Record_PhaseEnd:
		body.PhaseEnd.Notices = s.tidy(body.PhaseEnd.Notices)
	case *pb.Record_Stop:
		body.Stop.Notices = s.tidy(body.Stop.Notices)
	}
	s.emit(record)
}

// tidy masks, sorts and thins out notices.
func (s *sink) tidy(notices []*pb.Notice) []*pb.Notice {
	for _, notice := range notices {
		notice.Message = s.shown(notice.Message)
	}
	slices.SortFunc(notices, func(a, b *pb.Notice) int { return cmp.Compare(a.Message, b.Message) })
	return slices.CompactFunc(notices, func(a, b *pb.Notice) bool { return a.Message == b.Message })
}

func (s *sink) emitRow(row *pb.Row) { s.emit(&pb.Record{Body: &pb.Record_Row{Row: row}}) }

// Row passes a row on, now or a moment later. Once ctx has ended, failed rows stay for releaseRows or dropRows.
func (s *sink) Row(ctx context.Context, row *pb.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if row.Ok {
		// A router goes on with its other workers, so on a gang a success clears no failure.
		s.releaseWhere(func(failed *pb.Row) bool { return s.confirm == nil && outlived(failed, row) })
		s.emitRow(row)
		return
	}
	s.held = append(s.held, row)
	time.AfterFunc(host.SameMoment, func() {
		if s.confirm != nil && s.confirm() != nil {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if at := slices.Index(s.held, row); at >= 0 && ctx.Err() == nil {
			s.releaseFirst(at + 1)
		}
	})
}

// outlived reports whether a server took a new request after a failure, and so was not shutting down.
func outlived(failed, succeeded *pb.Row) bool {
	return succeeded.StartUs >= failed.StartUs+failed.EndUs
}

func (s *sink) releaseWhere(cleared func(*pb.Row) bool) {
	s.held = slices.DeleteFunc(s.held, func(row *pb.Row) bool {
		if !cleared(row) {
			return false
		}
		s.emitRow(row)
		return true
	})
}

func (s *sink) releaseFirst(count int) {
	for _, row := range s.held[:count] {
		s.emitRow(row)
	}
	s.held = s.held[count:]
}

// Flush returns when every row has been passed on, or ctx has ended.
func (s *sink) Flush(ctx context.Context) {
	for s.holdsRows() && ctx.Err() == nil {
		time.Sleep(host.SameMoment / 20)
	}
}

func (s *sink) holdsRows() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held) > 0
}

func (s *sink) releaseRows() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseFirst(len(s.held))
}

func (s *sink) dropRows() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = nil
}
