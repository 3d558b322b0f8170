package starter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func expanded(t *testing.T, content []byte) *pb.Schedule {
	t.Helper()
	s, err := plans.Expand(&pb.Plan{Text: content}, plans.Options{})
	Must(t, err)
	return s
}

func TestEveryStartingPlanIsSoundAndKeepsItsModelAsText(t *testing.T) {
	const model = "it's: a #model"
	for _, engine := range Engines {
		content, err := Plan(engine, model)
		Must(t, err)
		s := expanded(t, content)
		Equal(t, engine+" warnings", fmt.Sprint(s.Warnings), "[]")
		Equal(t, engine+" names the model", slices.Contains(s.Arms[0].Command, model), engine != "sim")
	}
	_, err := Plan("Llama.cpp", "")
	Must(t, err)
}

func TestABenchBecomesAPlan(t *testing.T) {
	bench := Bench{URL: "http://h/v1", APIKeySecret: "KEY", Rate: []float64{1, 2.5}, Duration: time.Minute}
	content, err := bench.Plan()
	Must(t, err)
	s := expanded(t, content)
	Equal(t, "url", s.Arms[0].Url, "http://h")
	Equal(t, "key", s.Arms[0].ApiKey, "${secret:KEY}")
	Equal(t, "lane", s.Lanes[1].Name, "bench/r2.5")
	Equal(t, "duration", s.Lanes[1].DurationUs, 60e6)
}
