package measure

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/orchestrator/orchestrator/internal/security/credential"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// transcript names each record that it is given.
type transcript struct{ told string }

func (s *transcript) Flush(context.Context) {}

func (s *transcript) Row(_ context.Context, row *pb.Row) { s.told += fmt.Sprint(row.Ok, " ") }

func (s *transcript) Record(record *pb.Record) {
	if start := record.GetPhaseStart(); start != nil {
		s.told += start.Phase + ": "
	}
	if end := record.GetPhaseEnd(); end != nil {
		s.told += fmt.Sprintf("(%d sent) ", end.Started)
	}
}

func TestEndpointsAreAllThatMeasuringNeeds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/completions" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `data: {"choices": [{"text": "x", "finish_reason": "length"}]}`+"\n\n")
	}))
	defer server.Close()
	arm := &pb.Arm{Url: server.URL, Model: "m", RequestTimeoutUs: 60e6}
	lane := &pb.Lane{
		Name: "l", Endpoint: pb.Endpoint_ENDPOINT_COMPLETIONS, Phases: []*pb.Phase{warmup, measured},
		Workload: &pb.Workload{Use: "synthetic", SettingsJson: `{"prompt_tokens": 16, "output_tokens": 1}`},
	}
	block := NewBlock(Config{
		Assignment: &pb.Assignment{
			Key: &pb.AttemptKey{}, Block: &pb.Block{Number: 1, Lanes: []uint32{0}},
			Schedule: &pb.Schedule{Seed: 1, Arms: []*pb.Arm{arm}, Lanes: []*pb.Lane{lane}},
		},
		Memory: &Memory{}, Masker: credential.NewMasker(), Abort: func(err error) { t.Log(err) },
	})
	defer block.Close()
	Must(t, block.Open(t.Context(), workload.Host{}))

	records := &transcript{}
	session, err := block.NewSession(Target{Launch: &pb.Incarnation{Name: "1-a"}, Endpoints: arm, Sink: records})
	Must(t, err)
	defer session.Close()
	Must(t, session.CheckServing(t.Context()))
	ready, err := session.Prepare(t.Context())
	Must(t, err)
	Equal(t, "model", ready.Model, "m")
	Must(t, session.Run(t.Context()))
	Equal(t, "records", records.told, "warmup: true (1 sent) measured: true true true (3 sent) ")
}
