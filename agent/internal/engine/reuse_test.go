package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestTheDefaultReusesOnlyWhatAProbeHasSeenKept(t *testing.T) {
	keeps := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, oneToken) }
	closes := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		keeps(w, r)
	}
	for name, c := range map[string]struct {
		handler         http.HandlerFunc
		several         bool
		reuses, rejects bool
	}{
		"kept":       {keeps, true, true, false},
		"closed":     {closes, true, false, true},
		"unanswered": {http.NotFound, true, false, false},
		"one stream": {closes, false, false, false},
	} {
		server := httptest.NewServer(c.handler)
		t.Cleanup(server.Close)
		s, err := New(&pb.Arm{Url: server.URL, ReuseWhereSafe: true, RequestTimeoutUs: 60e6}, nil, nil)
		Must(t, err)
		s.SeveralStreams = c.several
		_, rejected := s.probeReuse(t.Context(), Needs{completions: nil})
		Equal(t, name+": reuses with caution", s.Client.Reuse && s.Client.Cautious, c.reuses)
		Equal(t, name+": reuses", s.Client.Reuse, c.reuses)
		Equal(t, name+": binds the other arms", len(rejected) > 0, c.rejects)
	}
}
