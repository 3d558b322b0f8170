package block

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// Most servers refuse for a moment as they start, which is not worth a remark.
	firstRemarkAfter = time.Second
	// An error may differ each time, as by a request id.
	nextRemarkAfter = 10 * time.Second
)

// remarkedChecks says what a server answers while it keeps a launch waiting, which its own log may not.
type remarkedChecks struct {
	deploy.Checks
	health, serving refusals
}

func withRemarks(checks deploy.Checks, say func(string)) *remarkedChecks {
	return &remarkedChecks{
		Checks:  checks,
		health:  refusals{lead: "[not healthy yet: ", say: say},
		serving: refusals{lead: experiment.RefusalLead, say: say},
	}
}

func (c *remarkedChecks) CheckHealth(ctx context.Context) error {
	err := c.Checks.CheckHealth(ctx)
	// A server that does not listen yet has given no answer.
	if _, unreached := errors.AsType[*net.OpError](err); err != nil && !unreached && ctx.Err() == nil {
		c.health.note(err)
	}
	return err
}

func (c *remarkedChecks) CheckServing(ctx context.Context) error {
	err := c.Checks.CheckServing(ctx)
	if errors.Is(err, engine.ErrNotServing) && ctx.Err() == nil {
		c.serving.note(err)
	}
	return err
}

// refusals follows those of one check.
type refusals struct {
	lead string
	say  func(string)
	due  time.Time
	said string
}

func (r *refusals) note(err error) {
	switch now := time.Now(); {
	case r.due.IsZero():
		r.due = now.Add(firstRemarkAfter)
	case !now.Before(r.due) && err.Error() != r.said:
		r.said = err.Error()
		r.due = now.Add(nextRemarkAfter)
		r.say(r.lead + r.said + "]")
	}
}

// remarkedLog puts the agent's remarks between the pieces of a launch's log, which may be written on another host.
type remarkedLog struct {
	emit func(*pb.Log)

	mu sync.Mutex
	// added counts the bytes of remarks, by which later pieces move.
	added, end int64
	midLine    bool
}

func (l *remarkedLog) pass(piece *pb.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.put(&pb.Log{Offset: piece.Offset + l.added, Data: piece.Data, UnixUs: piece.UnixUs})
}

func (l *remarkedLog) remark(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.midLine {
		l.insert("\n")
	}
	l.insert(line + "\n")
}

func (l *remarkedLog) insert(text string) {
	l.added += int64(len(text))
	l.put(&pb.Log{Offset: l.end, Data: []byte(text), UnixUs: time.Now().UnixMicro()})
}

func (l *remarkedLog) put(piece *pb.Log) {
	l.end = piece.Offset + int64(len(piece.Data))
	l.midLine = len(piece.Data) > 0 && piece.Data[len(piece.Data)-1] != '\n'
	l.emit(piece)
}

// storedLog returns the way into the log of that name.
func (a *attempt) storedLog(name string) *remarkedLog {
	emit := func(piece *pb.Log) { a.spool(name, &pb.Record{Body: &pb.Record_Log{Log: piece}}) }
	log, _ := a.storedLogs.LoadOrStore(name, &remarkedLog{emit: emit})
	return log.(*remarkedLog)
}
