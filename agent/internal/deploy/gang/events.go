package gang

import (
	"sync"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// events queues what a node tells its leader. It never blocks, or a slow leader would hold up the servers' output. The
// limit on each log bounds it.
type events struct {
	// due signals that there are some to take.
	due chan struct{}

	mu     sync.Mutex
	queued []*pb.JoinResponse
	count  uint64
}

func (e *events) add(event *pb.JoinResponse) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.count++
	event.Sequence = e.count
	e.queued = append(e.queued, event)
	signal(e.due)
}

func (e *events) addLog(name string, piece *pb.Log) {
	record := &pb.Record{Incarnation: name, Body: &pb.Record_Log{Log: piece}}
	e.add(&pb.JoinResponse{Event: &pb.JoinResponse_Log{Log: record}})
}

func (e *events) take() []*pb.JoinResponse {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := e.queued
	e.queued = nil
	return taken
}

// last is the sequence number of the latest.
func (e *events) last() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.count
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
