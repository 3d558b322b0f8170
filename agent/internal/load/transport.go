package load

import (
	"context"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Transport gives each request its connection, before the request's clock starts.
type Transport interface {
	// Connect returns a connection that ends with ctx. If there is none to be had, its Send gives a failed row.
	Connect(ctx context.Context, replica int) Conn
}

// Conn is lent for one request. Either method gives it back to its transport.
type Conn interface {
	// Send sends the request once, reads the response into row, and returns the time of the send.
	Send(request stream.Request, row *pb.Row) (time.Time, stream.Reply)
	Close()
}

// Direct is the transport to real servers, with a client for each replica. It knows whether to reuse connections.
type Direct []*stream.Client

// Connect implements Transport.
func (d Direct) Connect(ctx context.Context, replica int) Conn { return d[replica].Connect(ctx) }
