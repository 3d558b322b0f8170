package starter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// Bench describes a measurement of running servers. What is zero is left to the plan's defaults.
type Bench struct {
	// URLs gives an arm each. Models and APIKeySecrets hold one for all of them, or one for each.
	URLs, Models, APIKeySecrets []string
	Endpoint, Dataset           string
	Concurrency                 []int
	// Rate may hold infinity, which other tools use for a closed loop.
	Rate                                         []float64
	Requests, Warmup, PromptTokens, OutputTokens int
	Duration                                     time.Duration

	Seed                         *uint64
	Headers, Metadata, SLO       map[string]string
	ReuseConnections, ExactRate  bool
	ReadyTimeout, RequestTimeout time.Duration
	MaxInFlight                  int
	// Burstiness is the shape of gamma arrivals. Infinity gives even gaps.
	Burstiness float64
	// Use names the workload, where that is not the usual one for Dataset.
	Use, Cache string
	// Settings go to the workload, over those that the lengths give. Request goes into every body.
	Settings, Request jsonobject.Object
}

type benchArm struct{ Name, URL, BasePath, Model, APIKeySecret string }

type benchLane struct {
	Name        string
	Concurrency []int
	Rate        []float64
}

// benchPlan is what the template is filled from.
type benchPlan struct {
	Bench
	Arms  []benchArm
	Lanes []benchLane
}

// Plan returns the plan of the measurement.
func (b Bench) Plan() ([]byte, error) {
	arms, err := b.arms()
	if err != nil {
		return nil, err
	}
	lanes, err := b.lanes()
	if err != nil {
		return nil, err
	}
	return render("bench.yaml", benchPlan{Bench: b, Arms: arms, Lanes: lanes})
}

// WorkloadName names the lanes' workload.
func (b Bench) WorkloadName() string {
	if b.Dataset != "" {
		return cmp.Or(b.Use, "dataset")
	}
	return "synthetic"
}

// Workload gives the settings of the lanes' workload.
func (b Bench) Workload() jsonobject.Object {
	own := jsonobject.Object{
		"prompt_tokens": jsonobject.Encode(b.PromptTokens), "output_tokens": jsonobject.Encode(b.OutputTokens),
	}
	if b.Dataset != "" {
		own = jsonobject.Object{"path": jsonobject.Encode(b.Dataset), "max_tokens": jsonobject.Encode(b.OutputTokens)}
	}
	return jsonobject.Merge(own, b.Settings)
}

// Arrivals is empty for the default.
func (p benchPlan) Arrivals() string {
	switch p.Burstiness {
	case 0, 1:
		return ""
	case math.Inf(1):
		return "constant"
	}
	return "gamma"
}

func (b Bench) arms() ([]benchArm, error) {
	models, err := oneForEach("--model", b.Models, len(b.URLs))
	if err != nil {
		return nil, err
	}
	secrets, err := oneForEach("--api-key-env", b.APIKeySecrets, len(b.URLs))
	if err != nil {
		return nil, err
	}
	var arms []benchArm
	for i, url := range b.URLs {
		name := "server"
		if len(b.URLs) > 1 {
			name = fmt.Sprint("server-", i+1)
		}
		basePath, err := b.basePath(url)
		if err != nil {
			return nil, err
		}
		arms = append(arms,
			benchArm{Name: name, URL: url, BasePath: basePath, Model: models[i], APIKeySecret: secrets[i]})
	}
	return arms, nil
}

func oneForEach(flag string, values []string, urls int) ([]string, error) {
	switch len(values) {
	case 0:
		return make([]string, urls), nil
	case 1:
		return slices.Repeat(values, urls), nil
	case urls:
		return values, nil
	}
	return nil, fmt.Errorf("give %s once, or once for each --url", flag)
}

// HasInfiniteRate reports whether one of the rates stands for a closed loop.
func (b Bench) HasInfiniteRate() bool { return slices.Contains(b.Rate, math.Inf(1)) }

// FiniteRates lists those of open loops.
func (b Bench) FiniteRates() []float64 {
	return slices.DeleteFunc(slices.Clone(b.Rate), func(rate float64) bool { return math.IsInf(rate, 1) })
}

func (b Bench) lanes() ([]benchLane, error) {
	finite := b.FiniteRates()
	switch {
	case slices.ContainsFunc(finite, func(rate float64) bool { return !(rate > 0) }):
		return nil, errors.New("--rate takes numbers above 0, or inf for a closed loop")
	case len(finite) == 0:
		return []benchLane{{Name: "bench", Concurrency: b.Concurrency}}, nil
	case b.HasInfiniteRate():
		return []benchLane{{Name: "bench", Rate: finite}, {Name: "closed", Concurrency: b.Concurrency}}, nil
	case len(b.Concurrency) > 0:
		return nil, errors.New("give --concurrency or --rate, not both, unless the rate is inf")
	}
	return []benchLane{{Name: "bench", Rate: finite}}, nil
}
