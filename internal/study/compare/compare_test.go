package compare

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sourceOf has one lane, with a launch for each ttft.
func sourceOf(name string, ttfts ...float64) Source {
	l := Lane{Name: "chat", PrimaryMetric: "ttft", Definition: map[string]string{"streams": "4"}}
	for i, ttft := range ttfts {
		l.Launches = append(l.Launches, Launch{
			Name: fmt.Sprint(name, i), Requests: 100, Cases: map[Figure]int{MeanOf(metric.PassRate): 10},
			Figures: map[Figure]float64{
				MeanOf(metric.TTFT): ttft, MeanOf(metric.PromptTokens): 1000, MeanOf(metric.CompletionTokens): 100,
				MeanOf(metric.PassRate): 1, MeanOf(metric.Capacity): 8 / ttft,
			},
		})
	}
	return Source{Name: name, Identities: []string{name}, Setup: Setup{GPU: {"A100"}}, Lanes: []Lane{l}}
}

func setInEach(m *metric.Metric, value float64) func(*Source) {
	return func(s *Source) {
		for _, launch := range s.Lanes[0].Launches {
			launch.Figures[MeanOf(m)] = value
		}
	}
}

func compared(t *testing.T, baseline, candidate Source, options Options) *document.Comparison {
	t.Helper()
	d, err := Compare([]Source{baseline}, []Source{candidate}, options)
	Must(t, err)
	return d
}

func codesOf(d *document.Comparison) (codes []finding.Code) {
	for _, f := range d.Findings {
		codes = append(codes, f.Code)
	}
	return codes
}

func TestTheIntervalIsOverLaunches(t *testing.T) {
	step := math.Exp(0.01)
	d := compared(t, sourceOf("a", 1/step, 1, step), sourceOf("b", 0.8/step, 0.8, 0.8*step), Options{})
	e := d.Lanes[0].Effects[0]
	// The margin of the logarithms is 4.3027 × 0.01 × √(2/3).
	Near(t, "estimate", e.Estimate, -20, 1e-9)
	Near(t, "low", e.Low, 100*(0.8*math.Exp(-0.035131)-1), 1e-3)
	Near(t, "high", e.High, 100*(0.8*math.Exp(0.035131)-1), 1e-3)
	Equal(t, "change", e.Change, document.Better)
	Equal(t, "recommended", d.RecommendCandidate, false)
	Equal(t, "findings", fmt.Sprint(codesOf(d)), "[unpaired]")
}

func TestWhenThereIsNoInterval(t *testing.T) {
	for why, c := range map[string]struct {
		baseline, candidate []float64
		metric              string
	}{
		"a side has one launch":                {[]float64{1}, []float64{0.5, 0.51, 0.52}, ""},
		"a launch lacks the figure":            {[]float64{1, 1.01}, []float64{0.5, 0.51, math.NaN()}, ""},
		"a launch's figure is zero or less":    {[]float64{1, 1.01}, []float64{0, 0.01}, ""},
		"the launches show no spread to go by": {[]float64{1, 1}, []float64{0.5, 0.5}, ""},
		"it is one of the listed levels":       {[]float64{1, 1.01}, []float64{0.5, 0.51}, "capacity"},
	} {
		d := compared(t, sourceOf("a", c.baseline...), sourceOf("b", c.candidate...), Options{Metric: c.metric})
		e := d.Lanes[0].Effects[0]
		Equal(t, "why", e.NoInterval, why)
		Equal(t, why+": bounds", e.Low.Known() || e.High.Known(), false)
		Equal(t, why+": change", e.Change, "")
	}
}

func TestSharesThatAllAgreeStillHaveWidth(t *testing.T) {
	e := compared(t, sourceOf("a", 1, 2), sourceOf("b", 1, 2), Options{Metric: "pass_rate"}).Lanes[0].Effects[0]
	Equal(t, "unit", e.Unit, document.UnitPoints)
	// 1.96² / (20 + 1.96²)
	Near(t, "low", e.Low, -16.11, 0.01)
}

func TestLanesShareTheErrorOfAChange(t *testing.T) {
	a, b := sourceOf("a", 0.99, 1, 1.01), sourceOf("b", 1.03, 1.04, 1.05)
	Equal(t, "in one lane", compared(t, a, b, Options{}).Lanes[0].Effects[0].Change, document.Worse)
	for _, s := range []*Source{&a, &b} {
		other := s.Lanes[0]
		other.Name = "other"
		s.Lanes = append(s.Lanes, other)
	}
	Equal(t, "in two", compared(t, a, b, Options{}).Lanes[0].Effects[0].Change, "")
	Equal(t, "in one of two", len(compared(t, a, b, Options{Lanes: []string{"other"}}).Lanes), 1)
}

func TestASideThatDidAnotherJobIsNotCalledBetter(t *testing.T) {
	inherit := func(code finding.Code, effect finding.Effect) func(*Source) {
		return func(s *Source) { s.Findings = []document.Finding{{Code: code, Effect: effect, Lane: "chat"}} }
	}
	for name, c := range map[string]struct {
		change func(*Source)
		code   finding.Code
		claim  string
	}{
		"shorter prompts": {setInEach(metric.PromptTokens, 900), finding.UnlikeWork, ""},
		"shorter answers": {setInEach(metric.CompletionTokens, 97), finding.UnlikeWork, ""},
		"no usage":        {setInEach(metric.CompletionTokens, math.NaN()), finding.UnlikeWork, ""},
		"many lost":       {func(s *Source) { s.Lanes[0].Launches[0].Lost = 20 }, finding.LostRequests, ""},
		"blank answers":   {inherit(finding.BlankAnswers, finding.NoPass), finding.BlankAnswers, ""},
		"a mere bound":    {inherit(finding.FigureNotFound, finding.Note), finding.FigureNotFound, ""},
		"one lost":        {func(s *Source) { s.Lanes[0].Launches[0].Lost = 1 }, finding.LostRequests, "better"},
		"two GPU models":  {func(s *Source) { s.Setup.Add(GPU, "H100") }, finding.MixedSide, "better"},
	} {
		candidate := sourceOf("b", 0.5, 0.51, 0.52)
		c.change(&candidate)
		d := compared(t, sourceOf("a", 1, 1.01, 1.02), candidate, Options{})
		Equal(t, name+" is found", slices.Contains(codesOf(d), c.code), true)
		Equal(t, name+": change", d.Lanes[0].Effects[0].Change, c.claim)
	}
}

func TestWhatIsRefused(t *testing.T) {
	for says, c := range map[string]struct {
		change  func(*Source)
		options Options
	}{
		"b holds the same launches as a":         {change: func(s *Source) { s.Identities = []string{"a"} }},
		"compare only results of one kind":       {change: func(s *Source) { s.Lanes[0].Client = "" }},
		"the candidate has no launch of chat":    {change: func(s *Source) { s.Lanes[0].Name = "code" }},
		"for streams, a has 4 and b has 8":       {change: func(s *Source) { s.Lanes[0].Definition["streams"] = "8" }},
		"for rate, a has nothing and b has 2":    {change: func(s *Source) { s.Lanes[0].Definition["rate"] = "2" }},
		"1000 prompt_tokens in a and 8000 in b":  {change: setInEach(metric.PromptTokens, 8000)},
		"b has no timed lane":                    {change: func(s *Source) { s.Lanes = nil }},
		`no lane is named "cha"`:                 {options: Options{Lanes: []string{"cha"}}},
		`no metric "ttfb"`:                       {options: Options{Metric: "ttfb"}},
		"prompt_tokens is neither better nor wo": {options: Options{Metric: "prompt_tokens"}},
	} {
		baseline, candidate := sourceOf("a", 1), sourceOf("b", 1)
		baseline.Lanes[0].Client = "a client"
		candidate.Lanes[0].Client = "a client"
		if c.change != nil {
			c.change(&candidate)
		}
		_, err := Compare([]Source{baseline}, []Source{candidate}, c.options)
		Says(t, fmt.Sprint(err), says)
	}
}

func TestAnArmOfAnExperiment(t *testing.T) {
	failsInOther := func(arm uint32, row *pb.Row) { row.Ok = arm != 2 }
	b := resultstest.Experiment{
		Slowdowns: []float64{1, 1.5, 1}, Noise: 0.01, Keys: "blocks: 2\ngates: [{max_regression: 5%}]",
		Change: failsInOther,
	}.Bundle(t)
	arm := func(name string) (Source, error) {
		d, err := analysis.Analyze(b.Snapshot, b.Records)
		Must(t, err)
		return FromExperiment("e", b.Snapshot.Schedule, d, name)
	}
	baseline, err := arm("main")
	Must(t, err)
	slower, err := arm("B")
	Must(t, err)
	d := compared(t, baseline, slower, Options{})
	Near(t, "estimate", d.Lanes[0].Effects[0].Estimate, 50, 3)
	Equal(t, "launches", len(d.Lanes[0].Candidate.Launches), 4)
	Equal(t, "neither its gate nor another arm's failure carries over", fmt.Sprint(codesOf(d)), "[unpaired]")
	Says(t, d.Candidate.Setup[Command], "--build patched")

	broken, err := arm("other")
	Must(t, err)
	_, err = Compare([]Source{baseline}, []Source{broken}, Options{})
	Says(t, fmt.Sprint(err), "an invalid result cannot be compared", "e:other", "24 of 24 measured requests failed")
	_, err = arm("")
	Says(t, fmt.Sprint(err), "e has the arms main, patched, other; name one, as in e:main")
	_, err = arm("pached")
	Says(t, fmt.Sprint(err), `no arm named "pached"`, "patched")
	b.Snapshot.Experiment.State = experiment.Running
	_, err = arm("main")
	Says(t, fmt.Sprint(err), "e is running")
}

func TestAServerThatOnlyLooksFastIsNotCalledBetter(t *testing.T) {
	alone := func(name string, slowdown float64, change func(uint32, *pb.Row)) Source {
		e := resultstest.Experiment{Slowdowns: []float64{slowdown}, Noise: 0.01, Keys: "blocks: 3", Change: change}
		b := e.Bundle(t)
		d, err := analysis.Analyze(b.Snapshot, b.Records)
		Must(t, err)
		d.ID = name
		s, err := FromExperiment(name, b.Snapshot.Schedule, d, "")
		Must(t, err)
		return s
	}
	baseline := alone("a", 1, nil)
	Equal(t, "a fast one", compared(t, baseline, alone("b", 0.5, nil), Options{}).Lanes[0].Effects[0].Change, "better")
	blank := alone("b", 0.5, func(_ uint32, row *pb.Row) {
		row.FirstTextUs = nil
		row.ChunkBytes = make([]uint32, len(row.GapsUs)+1)
	})
	d := compared(t, baseline, blank, Options{})
	Equal(t, "a blank one", d.Lanes[0].Effects[0].Change, "")
	Says(t, document.Lines(d.Findings), "b: main gave empty or blank answers")
}

func TestWhatMakesLanesAlike(t *testing.T) {
	files := []*pb.File{
		{Source: "a.jsonl", Sha256: "11"}, {Source: "b/a.jsonl", Sha256: "11"}, {Source: "c", Sha256: "22"},
	}
	base := &pb.Lane{
		Name: "chat", Workload: &pb.Workload{Use: "dataset", SettingsJson: `{"path":"a.jsonl","n":1}`},
		Phases: []*pb.Phase{{Name: "measured", Requests: 8}},
	}
	defined := func(spec *pb.Lane) sourceLane {
		definition, err := definitionOf(spec, files)
		Must(t, err)
		return sourceLane{Lane: Lane{Definition: definition}, source: "it"}
	}
	settings := func(json string) func(*pb.Lane) { return func(l *pb.Lane) { l.Workload.SettingsJson = json } }
	for _, c := range []struct {
		change  func(*pb.Lane)
		differs string
	}{
		{func(l *pb.Lane) { l.PrimaryMetric = "ttft" }, ""},
		{func(l *pb.Lane) { l.Concurrency = 1 }, ""},
		{settings(`{"n": 1, "path": "b/a.jsonl"}`), ""},
		{settings(`{"path":"c","n":1}`), "workload.settings.path, it has a file of SHA-256 11 and"},
		{settings(`{"path":"a.jsonl","n":2}`), "workload.settings.n, it has 1 and it has 2"},
		{func(l *pb.Lane) { l.Phases[0].Requests = 9 }, "requests in measured"},
		{func(l *pb.Lane) { l.Cache = pb.Cache_CACHE_WARM }, "for cache"},
		{func(l *pb.Lane) { l.Search = &pb.Search{} }, "for search"},
	} {
		other := proto.CloneOf(base)
		c.change(other)
		difference := defined(base).definedOtherwise(defined(other))
		Equal(t, "it is alike, but for "+difference, difference == "", c.differs == "")
		Says(t, difference, c.differs)
	}
}
