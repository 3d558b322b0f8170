package replica

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// TestMain lets the test binary play a copy.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 2 && os.Args[1] == "fail":
		os.Exit(3)
	case len(os.Args) == 3 && os.Args[1] == "serve":
		marker := os.Args[2]
		if os.WriteFile(marker, nil, 0o644) != nil {
			os.Exit(1)
		}
		<-UntilParentLeaves(context.Background()).Done()
		if os.Remove(marker) != nil {
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

func TestCopiesCleanUpWhenAskedAndAFailureIsReported(t *testing.T) {
	dir := t.TempDir()
	serving := func() int {
		markers, err := os.ReadDir(dir)
		Must(t, err)
		return len(markers)
	}
	Says(t, fmt.Sprint(RunEach(t.Context(), [][]string{{"fail"}})), "exit status 3")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error)
	copies := [][]string{{"serve", filepath.Join(dir, "a")}, {"serve", filepath.Join(dir, "b")}}
	go func() { ended <- RunEach(ctx, copies) }()
	Await(t, "both serve", func() bool { return serving() == 2 })
	stop()
	Must(t, <-ended)
	Equal(t, "copies that did not clean up", serving(), 0)
}
