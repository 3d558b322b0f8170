package block

import (
	"context"
	"slices"
	"sync"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// rowGate holds each failed row back for a moment. A server that is signalled together with its agent fails its
// requests before the agent hears of the interruption, and those rows are no evidence against it.
type rowGate struct {
	emit func(*pb.Row)

	mu   sync.Mutex
	held []*pb.Row
}

// add passes a row on, now or after sameMoment. Once ctx has ended, failed rows stay for release or drop.
func (g *rowGate) add(ctx context.Context, row *pb.Row) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if row.Ok {
		g.releaseWhere(func(failed *pb.Row) bool { return outlived(failed, row) })
		g.emit(row)
		return
	}
	g.held = append(g.held, row)
	time.AfterFunc(sameMoment, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if at := slices.Index(g.held, row); at >= 0 && ctx.Err() == nil {
			g.releaseFirst(at + 1)
		}
	})
}

// outlived reports whether a server took a new request after a failure, and so was not shutting down.
func outlived(failed, succeeded *pb.Row) bool {
	return succeeded.StartUs >= failed.StartUs+failed.EndUs
}

func (g *rowGate) releaseWhere(cleared func(*pb.Row) bool) {
	g.held = slices.DeleteFunc(g.held, func(row *pb.Row) bool {
		if !cleared(row) {
			return false
		}
		g.emit(row)
		return true
	})
}

func (g *rowGate) releaseFirst(count int) {
	for _, row := range g.held[:count] {
		g.emit(row)
	}
	g.held = g.held[count:]
}

// awaitEmpty returns when every row has been passed on, or ctx has ended.
func (g *rowGate) awaitEmpty(ctx context.Context) {
	for g.holdsAny() && ctx.Err() == nil {
		time.Sleep(sameMoment / 20)
	}
}

func (g *rowGate) holdsAny() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.held) > 0
}

func (g *rowGate) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseFirst(len(g.held))
}

func (g *rowGate) drop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = nil
}
