package api

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxListLength = 500

func (s experimentService) Logs(request *pb.LogsRequest, stream pb.ExperimentService_LogsServer) error {
	e, err := s.Experiments.Find(request.Id)
	if err != nil {
		return err
	}
	sender := &logSender{
		store: s.Store, request: request, stream: stream, sent: map[string]int64{}, cursors: map[string]uint64{},
	}
	var snapshot *pb.Snapshot
	for {
		// The state is read first, so that the last round sends all that came before the end.
		current, err := s.Experiments.Status(e.Id)
		if err != nil {
			return err
		}
		snapshot, err = s.Experiments.Snapshot(e.Id)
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
		return noSuchLog(snapshot, request.Incarnation)
	}
	return nil
}

// noSuchLog lists the launch's logs, if only the rest of the name is wrong.
func noSuchLog(snapshot *pb.Snapshot, selector string) error {
	owner, _ := experiment.SplitLogName(selector)
	for _, attempt := range slices.Backward(snapshot.Attempts) {
		if names := experiment.SelectLogs(snapshot.Schedule, attempt, owner); owner != "" && len(names) > 0 {
			return status.Errorf(codes.NotFound, "there is no log %.100q; %s has %s",
				selector, owner, text.Clip(strings.Join(names, ", "), maxListLength))
		}
	}
	return status.Errorf(codes.NotFound, "no block that has started has a launch or build %.100q", owner)
}

// mayCome reports whether a block that has not completed has a log that is selected.
func mayCome(snapshot *pb.Snapshot, selector string) bool {
	if owner, writer := experiment.SplitLogName(selector); strings.HasPrefix(writer+"/", "node/") {
		// A later attempt may have any number of nodes.
		selector = owner
	}
	complete := map[uint32]bool{}
	for _, attempt := range snapshot.Attempts {
		complete[attempt.Key.Block] = attempt.State == experiment.AttemptComplete
	}
	return slices.ContainsFunc(snapshot.Schedule.Blocks, func(block *pb.Block) bool {
		future := &pb.Attempt{Key: &pb.AttemptKey{Block: block.Number}, DiscardFirstLaunch: true}
		return selector == "" ||
			!complete[block.Number] && len(experiment.SelectLogs(snapshot.Schedule, future, selector)) > 0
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
