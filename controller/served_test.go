package controller_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/orchestrator/orchestrator/controller"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// served is a controller on a TLS port, with an admin's client.
type served struct {
	*testing.T
	*client.Client
	dir     string
	address string
	stop    func()
}

func serve(t *testing.T) *served {
	t.Helper()
	t.Parallel()
	s := &served{T: t, dir: t.TempDir()}
	ready := make(chan net.Addr)
	ended := make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ended <- controller.Run(ctx, controller.Config{
			DataDir: s.dir,
			Listen:  "127.0.0.1:0",
			Log:     slog.New(slog.DiscardHandler),
			Ready:   func(a net.Addr) { ready <- a },
		})
	}()
	select {
	case address := <-ready:
		s.address = address.String()
	case err := <-ended:
		t.Fatal(err)
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		Must(t, <-ended)
	})
	t.Cleanup(s.stop)
	var err error
	s.Client, err = client.Dial(connect.Target{Address: s.address, Token: s.firstToken("admin")})
	Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *served) firstToken(name string) connect.Token {
	token, err := connect.ReadToken(filepath.Join(s.dir, name+".token"))
	Must(s, err)
	return token
}

func (s *served) dial(token connect.Token, key string) *grpc.ClientConn {
	conn, err := connect.Target{Address: s.address, Token: token, AgentKey: key}.Dial()
	Must(s, err)
	s.Cleanup(func() { conn.Close() })
	return conn
}

const plan = `
version: 1
seed: 1
arms: [{name: a}, {name: b}]
server: {command: x}
lanes: [{name: l, workload: {use: synthetic}, requests: 1}]
`

func (s *served) submit(rest string) string {
	e, err := s.Submit(s.Context(), &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte(plan + rest)}}, "")
	Must(s, err)
	return e.Id
}

func (s *served) status(id string) *pb.Status {
	status, err := s.Status(s.Context(), id)
	Must(s, err)
	return status
}

// scripted is an agent that does only what its test tells it to.
type scripted struct {
	*served
	pb.AgentServiceClient
	key    string
	stream pb.AgentService_ConnectClient
	*pb.Assignment
}

func (s *served) connect(key string, protocol uint32) *scripted {
	conn := s.dial(s.firstToken("agent"), key)
	a := &scripted{served: s, key: key, AgentServiceClient: pb.NewAgentServiceClient(conn)}
	var err error
	a.stream, err = a.Connect(s.Context())
	Must(s, err)
	hello := &pb.Hello{ProtocolVersion: protocol, BootId: rand.Text(), Name: key, Host: &pb.Host{}}
	Must(s, a.stream.Send(&pb.ConnectRequest{Hello: hello}))
	return a
}

// assigned connects a new agent and waits for its block.
func (s *served) assigned() *scripted {
	a := s.connect(rand.Text(), version.Protocol)
	for a.Assignment == nil {
		orders, err := a.stream.Recv()
		Must(s, err)
		a.Assignment = orders.Assignment
	}
	return a
}

// records are those of a whole block, in which B takes the given time and A one second.
func (a *scripted) records(candidateUs int64) (records []*pb.Record) {
	for _, i := range a.Block.Incarnations {
		endUs := []int64{1e6, candidateUs}[i.Arm]
		row := &pb.Row{Lane: "l", Phase: "measured", CaseId: "c", Turn: 1, Ok: true, EndUs: endUs}
		for _, record := range []*pb.Record{
			{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: i.Arm}}},
			{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{Lane: "l", Phase: "measured", Cases: 1}}},
			{Body: &pb.Record_Row{Row: row}},
			{Body: &pb.Record_PhaseEnd{PhaseEnd: &pb.PhaseEnd{Lane: "l", Phase: "measured", Started: 1}}},
		} {
			record.Incarnation = i.Name
			record.Sequence = uint64(len(records) + 1)
			records = append(records, record)
		}
	}
	return append(records, endRecord(len(records)+1, experiment.AttemptComplete))
}

func endRecord(sequence int, state pb.AttemptState) *pb.Record {
	end := &pb.AttemptEnd{State: state}
	return &pb.Record{Sequence: uint64(sequence), Body: &pb.Record_AttemptEnd{AttemptEnd: end}}
}

func (a *scripted) deliver(key *pb.AttemptKey, records []*pb.Record) (uint64, error) {
	response, err := a.Deliver(a.Context(), &pb.DeliverRequest{Batch: &pb.RecordBatch{Key: key, Records: records}})
	return response.GetCursor(), err
}

func (a *scripted) complete(candidateUs int64) {
	_, err := a.deliver(a.Key, a.records(candidateUs))
	Must(a, err)
}
