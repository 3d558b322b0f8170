package workload

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestProblemsWithSettings(t *testing.T) {
	for _, c := range []struct{ use, settings, want string }{
		{"synthetik", `{}`, `unknown workload "synthetik"; did you mean "synthetic"?`},
		{"needle", `{"depth": 1}`, `needle has no setting "depth"; did you mean "depths"?`},
		{"needle", `{"depth": 1, "max_tokens": 0}`, `"depths"? max_tokens must be from 1`},
	} {
		source, err := Open(t.Context(), &pb.Workload{Use: c.use, SettingsJson: c.settings}, Host{})
		Must(t, err)
		Says(t, fmt.Sprint(source.Problems()), "workload "+c.use, c.want)
	}
}

// giving returns a source that gives cases with these ids, whatever it is asked for.
func giving(ids string, announced uint32) *Source {
	emitAll := func(_ context.Context, _ struct{}, draw *plugins.Draw) error {
		for id := range strings.FieldsSeq(ids) {
			if err := draw.Emit(&plugins.Case{Id: id, Request: &plugins.Request{Prompt: "Why?"}}); err != nil {
				return err
			}
		}
		return nil
	}
	workload := plugins.Definition[struct{}]{Cases: emitAll}.Workload()
	return &Source{workload: workload, settings: "{}", Shape: &plugins.Shape{Cases: announced}}
}

func TestADrawStopsAtItsCount(t *testing.T) {
	set, err := drawWhole(t.Context(), giving("a b c d", 0), 1, 3, nil)
	Must(t, err)
	Equal(t, "cases", len(set.Cases), 3)
}

func TestABadDrawIsRefused(t *testing.T) {
	for want, source := range map[string]*Source{
		"it gave no cases":                              giving("", 0),
		"it gave 2 cases after announcing 5":            giving("a b", 5),
		`case 3 ("a"): an earlier case has the same id`: giving("a b a", 0),
	} {
		_, err := drawWhole(t.Context(), source, 1, 3, nil)
		Equal(t, "error", fmt.Sprint(err), want)
	}
}
