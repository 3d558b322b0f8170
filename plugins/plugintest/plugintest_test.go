package plugintest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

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

func TestPlayFollowsSubSessions(t *testing.T) {
	opening := func(id string) *plugins.Case {
		return &plugins.Case{Id: id, Request: &plugins.Request{Prompt: id}, Conversation: true}
	}
	next := func(_ context.Context, _ struct{}, e *plugins.Exchange) (*plugins.Request, error) {
		switch fmt.Sprint(e.Case.Id, e.Turn) {
		case "main1":
			return plugins.Start(plugins.After(time.Minute, plugins.Continue(e)), opening("a"), opening("b")), nil
		case "a1":
			return plugins.Start(nil, opening("nested")), nil
		}
		return nil, nil
	}
	harness := New(t, plugins.Definition[struct{}]{Next: next}.Workload(), "{}")
	var played []string
	for _, turn := range harness.Play(opening("main"), func(*plugins.Request) *plugins.Answer { return nil }) {
		played = append(played, fmt.Sprintf("%s:%d:%ds", turn.Case.Id, turn.Depth, turn.Request.DelayUs/1e6))
	}
	if got, want := strings.Join(played, " "), "main:0:0s a:1:0s nested:2:0s b:1:0s main:0:60s"; got != want {
		t.Errorf("the turns are %q, want %q", got, want)
	}
}
