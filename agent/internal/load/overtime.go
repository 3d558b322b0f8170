package load

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Overtime keeps up a phase's load after its own requests, for as long as another lane is measured beside it. It takes
// over a closed loop stream by stream, so that the load does not dip while the last requests end.
type Overtime struct {
	phase *Phase
	// vacant holds a place for each stream that has ended.
	vacant chan struct{}
	// taken counts those, and due is closed with the first.
	taken atomic.Int64
	due   chan struct{}
	// after is how long an open loop's own arrivals last.
	after time.Duration
}

// NewOvertime takes two phases of one load: the measured one, which may be nil, and its double. Neither has run.
func NewOvertime(measured, double *Phase) *Overtime {
	o := &Overtime{phase: double, vacant: make(chan struct{}, double.Streams), due: make(chan struct{})}
	if double.Streams == 0 {
		o.after = periodOf(double.Arrivals, double.Duration)
		double.Arrivals = repeated(double.Arrivals, o.after)
	} else {
		double.Transport = connectingLate{double.Transport}
		double.Sessions.places = o.vacant
	}
	double.Count = 0
	double.Duration = 0
	if measured == nil {
		o.after = 0
		o.TakeOver()
	} else {
		measured.StreamEnded = o.takeStream
	}
	return o
}

// periodOf leaves a mean gap after the last arrival.
func periodOf(arrivals []time.Duration, duration time.Duration) time.Duration {
	if duration > 0 {
		return duration
	}
	if count := time.Duration(len(arrivals)); count > 1 && arrivals[count-1] > 0 {
		return arrivals[count-1] * count / (count - 1)
	}
	// They all come at once.
	return time.Second
}

func repeated(arrivals []time.Duration, period time.Duration) (all []time.Duration) {
	const longest = 24 * time.Hour
	for start := time.Duration(0); start < longest && len(all)+len(arrivals) <= workload.MaxCases; start += period {
		for _, at := range arrivals {
			all = append(all, start+at)
		}
	}
	return all
}

func (o *Overtime) takeStream() {
	switch taken := int(o.taken.Add(1)); {
	case taken > o.phase.Streams:
		return
	case taken == 1:
		close(o.due)
	}
	o.vacant <- struct{}{}
}

// TakeOver says that the measured phase is over. It takes the streams that have not ended by themselves, as in rounds.
func (o *Overtime) TakeOver() {
	for range o.phase.Streams {
		o.takeStream()
	}
}

// Run sends from when it is due until ctx ends. Its error is that of ctx or of Next.
func (o *Overtime) Run(ctx context.Context) error {
	var arrivalsEnd <-chan time.Time
	if o.phase.Streams == 0 {
		arrivalsEnd = time.After(o.after)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-o.due:
	case <-arrivalsEnd:
	}
	_, err := o.phase.Run(ctx)
	return err
}

// connectingLate opens no connection for a stream that is still waiting for its place.
type connectingLate struct{ Transport }

func (t connectingLate) Connect(ctx context.Context, replica int) Conn {
	return waitingConn(func(request stream.Request, row *pb.Row) (time.Time, stream.Reply) {
		return t.Transport.Connect(ctx, replica).Send(request, row)
	})
}

type waitingConn func(stream.Request, *pb.Row) (time.Time, stream.Reply)

func (send waitingConn) Send(request stream.Request, row *pb.Row) (time.Time, stream.Reply) {
	return send(request, row)
}

func (waitingConn) Close() {}
