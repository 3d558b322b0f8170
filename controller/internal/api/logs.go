package api

import (
	"errors"
	"io"
	"os"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s experimentService) Logs(request *pb.LogsRequest, stream pb.ExperimentService_LogsServer) error {
	e, err := s.Experiments.Find(request.Id)
	if err != nil {
		return err
	}
	sender := &logSender{
		store: s.Store, request: request, stream: stream, sent: map[string]int64{}, cursors: map[string]uint64{},
	}
	for {
		// The state is read first, so that the last round sends all that came before the end.
		current, err := s.Experiments.Status(e.Id)
		if err != nil {
			return err
		}
		snapshot, err := s.Experiments.Snapshot(e.Id)
		if err != nil {
			return err
		}
		if err := sender.sendNew(snapshot); err != nil {
			return err
		}
		if !request.Follow || !experiment.IsLive(current.Experiment) || !mayCome(snapshot, request.Incarnation) {
			break
		}
		if err := s.awaitChange(stream.Context(), nil); err != nil {
			return err
		}
	}
	if request.Incarnation != "" && !sender.found {
		return status.Errorf(codes.NotFound, "no block that has started has an incarnation %.100q", request.Incarnation)
	}
	return nil
}

// mayCome reports whether a block that has not completed has a log of the name, or of any if it is empty.
func mayCome(snapshot *pb.Snapshot, name string) bool {
	complete := map[uint32]bool{}
	for _, attempt := range snapshot.Attempts {
		complete[attempt.Key.Block] = attempt.State == experiment.AttemptComplete
	}
	return slices.ContainsFunc(snapshot.Schedule.Blocks, func(block *pb.Block) bool {
		future := &pb.Attempt{Key: &pb.AttemptKey{Block: block.Number}, DiscardFirstLaunch: true}
		return name == "" ||
			!complete[block.Number] && slices.Contains(experiment.LogNames(snapshot.Schedule, future), name)
	})
}

// logSender remembers how much of each log a stream has had.
type logSender struct {
	store   *store.Store
	request *pb.LogsRequest
	stream  pb.ExperimentService_LogsServer
	// sent is by path. cursors holds each attempt's, as it was when its logs were last read.
	sent    map[string]int64
	cursors map[string]uint64
	found   bool
}

func (l *logSender) sendNew(snapshot *pb.Snapshot) error {
	for _, attempt := range snapshot.Attempts {
		if cursor, read := l.cursors[attempt.Key.String()]; read && cursor == attempt.Cursor {
			continue
		}
		l.cursors[attempt.Key.String()] = attempt.Cursor
		for _, name := range experiment.SelectLogs(snapshot.Schedule, attempt, l.request.Incarnation) {
			l.found = true
			if err := l.sendLog(attempt.Key, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *logSender) sendLog(key *pb.AttemptKey, name string) error {
	path := l.store.LogPath(key, name)
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == l.sent[path] {
		return err
	}
	var times []store.LogTime
	if l.request.Times {
		if times, err = l.store.LogTimes(key, name); err != nil {
			return err
		}
	}
	var unixUs int64
	to := blob.Sender(func(piece []byte) error {
		l.sent[path] += int64(len(piece))
		return l.stream.Send(&pb.LogsResponse{
			Block: key.Block, Attempt: key.Attempt, Incarnation: name, Data: piece, UnixUs: unixUs,
		})
	})
	for _, next := range append(times, store.LogTime{Offset: info.Size()}) {
		if length := min(next.Offset, info.Size()) - l.sent[path]; length > 0 {
			if _, err := io.CopyN(to, io.NewSectionReader(file, l.sent[path], length), length); err != nil {
				return err
			}
		}
		unixUs = next.UnixUs
	}
	return nil
}
