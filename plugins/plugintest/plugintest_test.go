package plugintest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrator/orchestrator/plugins"
)

// witness notes a failure in place of failing the test.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatal(args ...any) {
	w.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

func (w *witness) Fatalf(format string, args ...any) { w.Fatal(fmt.Sprintf(format, args...)) }

func TestTheHarnessCatchesWhatAnAgentWouldRefuse(t *testing.T) {
	calls := 0
	for want, id := range map[string]func() string{
		"is empty or repeated": func() string { return "same" },
		"gave different cases": func() string {
			calls++
			return fmt.Sprint(calls)
		},
	} {
		twoCases := func(_ context.Context, _ struct{}, draw *plugins.Draw) error {
			if err := draw.Emit(&plugins.Case{Id: id()}); err != nil {
				return err
			}
			return draw.Emit(&plugins.Case{Id: id()})
		}
		w := &witness{TB: t}
		harness := New(w, plugins.Definition[struct{}]{Cases: twoCases}.Workload(), "{}")
		var drawing sync.WaitGroup
		drawing.Go(func() { harness.Cases(1, 5) })
		drawing.Wait()
		if !strings.Contains(w.failure, want) {
			t.Errorf("the failure is %q, want one with %q", w.failure, want)
		}
	}
}
