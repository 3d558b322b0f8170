package starter

import (
	"fmt"
	"math"
	"slices"
	"strings"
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
	bench := Bench{
		URLs:          []string{"http://h/v1"},
		APIKeySecrets: []string{"KEY"},
		Rate:          []float64{1, 2.5},
		Duration:      time.Minute,
	}
	content, err := bench.Plan()
	Must(t, err)
	s := expanded(t, content)
	Equal(t, "url", s.Arms[0].Url, "http://h")
	Equal(t, "key", s.Arms[0].ApiKey, "${secret:KEY}")
	Equal(t, "lane", s.Lanes[1].Name, "bench/r2.5")
	Equal(t, "duration", s.Lanes[1].DurationUs, 60e6)
}

func TestEachURLIsAnArmAndAnInfiniteRateAClosedLoop(t *testing.T) {
	one := []string{"http://a"}
	two := []string{"http://a", "http://b"}
	inf := math.Inf(1)
	for want, bench := range map[string]Bench{
		"a:m b:m | bench:c0,r0":         {URLs: two, Models: []string{"m"}},
		"a:m b:n | bench:c0,r0":         {URLs: two, Models: []string{"m", "n"}},
		"a: | bench:c0,r0":              {URLs: one, Rate: []float64{inf}},
		"a: | bench:c8,r0":              {URLs: one, Rate: []float64{inf}, Concurrency: []int{8}},
		"a: | bench:c0,r5 closed:c8,r0": {URLs: one, Rate: []float64{5, inf}, Concurrency: []int{8}},
	} {
		content, err := bench.Plan()
		Must(t, err)
		s := expanded(t, content)
		got := ""
		for _, arm := range s.Arms {
			got += strings.TrimPrefix(arm.Url, "http://") + ":" + arm.Model + " "
		}
		got += "|"
		for _, lane := range s.Lanes {
			got += fmt.Sprintf(" %s:c%d,r%g", lane.Name, lane.Concurrency, lane.Rate)
		}
		Equal(t, "arms and lanes", got, want)
	}
}
