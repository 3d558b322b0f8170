package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestPeekingOutlastsAnErrorAndEndsAtARateLimit(t *testing.T) {
	statuses := make(chan int, 4)
	for _, status := range []int{500, 200, 429, 200} {
		statuses <- status
	}
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(<-statuses)
		fmt.Fprint(w, r.Header.Get("Accept-Encoding"), " ", r.Close)
	}))
	defer pages.Close()
	s, err := New(&pb.Arm{Url: pages.URL}, nil, nil)
	Must(t, err)
	peek := s.Peeker()
	for _, want := range []string{"500 ", "0 identity true", "429 ", "429 "} {
		page, err := peek(t.Context(), "/metrics")
		Equal(t, "answer", fmt.Sprint(statusOf(err), " ", string(page)), want)
	}
}
