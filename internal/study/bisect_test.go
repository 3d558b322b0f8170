package study

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/stats"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var bisections = flag.Int("bisections", 5, "simulated bisections in each setting; the manual's figures take 50")

const oneRequestLane = "{name: chat, workload: {use: synthetic}, warmup: 0, requests: 1, primary_metric: e2e}"

// bisectionOf searches the values 0 to bad.
func bisectionOf(bad int, keys string) *pb.StudySpec {
	b := &pb.Bisection{Variable: "n"}
	for n := range bad + 1 {
		b.Revisions = append(b.Revisions, &pb.Revision{Value: strconv.Itoa(n)})
	}
	if !strings.Contains(keys, "lanes:") {
		keys += "\nlanes: [" + oneRequestLane + "]"
	}
	plan := "version: 1\nvars: {n: null}\narms: [{name: a, command: 'serve ${n}'}]\n" + keys
	return &pb.StudySpec{Kind: Bisect, Bisection: b, Plan: &pb.Plan{Text: []byte(plan), Selection: BisectedArm(b)}}
}

// commits is a history in which some commits slow all later ones by a factor, and some are odd in another way.
type commits struct {
	slowdowns map[int]float64
	odd       map[int]server
}

func (c commits) launch(arm *pb.Arm) server {
	if s, isOdd := c.odd[numberOf(arm)]; isOdd {
		return s
	}
	s := server{time: 1}
	for at, factor := range c.slowdowns {
		if at <= numberOf(arm) {
			s.time *= factor
		}
	}
	return s
}

func (c commits) quiet() *world { return &world{random: seeded(1), noise: 0.002, launch: c.launch} }

func slowerFrom(at int) map[int]float64 { return map[int]float64{at: 1.1} }

func each(first, last int, s server) map[int]server {
	odd := map[int]server{}
	for at := first; at <= last; at++ {
		odd[at] = s
	}
	return odd
}

// answerOf is a bisection's outcome, its range and the code of its first finding that is no note.
func answerOf(d *document.Study) string {
	answer := fmt.Sprint(d.Outcome, " ", d.Range)
	if len(d.Findings) > 0 && d.Findings[0].Effect != finding.Note {
		answer += " " + string(d.Findings[0].Code)
	}
	return answer
}

func TestABisectionSkipsAMissingProgramAndStopsForABrokenWorkload(t *testing.T) {
	w := commits{slowerFrom(14), nil}.quiet()
	w.isMissing = func(arm *pb.Arm) bool { return numberOf(arm) >= 8 && numberOf(arm) <= 12 }
	d := w.run(t, bisectionOf(20, ""))
	Equal(t, "answer", answerOf(d), "named [14 14]")
	AtLeast(t, "values skipped", len(d.Skipped), 1)

	d = commits{slowerFrom(14), each(8, 12, server{breaksWorkload: true})}.quiet().run(t, bisectionOf(20, ""))
	Equal(t, "answer", d.Verdict, document.Invalid)
	Equal(t, "values skipped", len(d.Skipped), 0)
}

func TestHowABisectionEnds(t *testing.T) {
	const unreproduced = "not reproduced [] not_reproduced"
	broken, crashing := server{broken: true}, server{crashes: true}
	failing := server{time: 1, change: func(row *pb.Row) { row.Ok = false }}
	cutPrompt := func(row *pb.Row) { *row.PromptTokens = 100 }
	cutting, slowAndCutting := server{time: 1, change: cutPrompt}, server{time: 1.1, change: cutPrompt}
	shorterTemplate := each(5, 20, cutting)
	maps.Copy(shorterTemplate, each(14, 20, slowAndCutting))
	doubledFrom14 := map[int]float64{14: 2}
	connectingIn := func(us int64) map[int]server {
		return each(8, 13, server{time: 1, change: func(row *pb.Row) { row.ConnectUs = us }})
	}
	for name, c := range map[string]struct {
		commits
		answer, says string
	}{
		"the first":          {commits{slowerFrom(1), nil}, "named [1 1]", ""},
		"the last":           {commits{slowerFrom(20), nil}, "named [20 20]", ""},
		"past broken builds": {commits{slowerFrom(14), each(8, 12, broken)}, "named [14 14]", ""},
		"before crashes":     {commits{slowerFrom(7), each(8, 12, crashing)}, "named [7 7]", ""},
		"past failed rows":   {commits{slowerFrom(14), each(8, 12, failing)}, "named [14 14]", ""},
		"a broken culprit": {
			commits{slowerFrom(10), each(8, 12, broken)}, "a range [8 13] values_skipped", "5 values between 7 and 13",
		},
		"behind less work": {
			commits{slowerFrom(8), each(8, 12, cutting)}, "a range [8 13] values_skipped", "5 values between 7 and 13",
		},
		"after slightly slow connections": {commits{doubledFrom14, connectingIn(60_000)}, "named [14 14]", ""},
		"after connections that are as slow": {
			commits{doubledFrom14, connectingIn(500_000)}, "a range [8 14] values_skipped", "",
		},
		"slow with less work": {commits{slowerFrom(8), each(8, 12, slowAndCutting)}, "named [8 8]", ""},
		"less work for good":  {commits{nil, shorterTemplate}, "named [14 14]", ""},
		"after a broken one":  {commits{slowerFrom(11), each(10, 10, broken)}, "a range [10 11] values_skipped", ""},
		"only the ends run":   {commits{slowerFrom(5), each(1, 19, broken)}, "a range [1 20] values_skipped", ""},
		"no change":           {commits{}, unreproduced, "not clearly worse than 0, after 20"},
		"reversed":            {commits{map[int]float64{9: 0.9}, nil}, unreproduced, "reversed"},
		"a broken good end":   {commits{slowerFrom(9), each(0, 0, broken)}, "invalid [] launch_failed", "good end"},
		"a bad end crashes":   {commits{slowerFrom(9), each(20, 20, crashing)}, "invalid [] launch_failed", "bad end"},
		"two regressions":     {commits{map[int]float64{5: 1.04, 15: 1.1}, nil}, "named [15 15]", "only about 7"},
	} {
		for _, agents := range []int{1, 4} {
			t.Run(fmt.Sprint(name, " on ", agents), func(t *testing.T) {
				w := c.quiet()
				w.agents = agents
				d := w.run(t, bisectionOf(20, ""))
				Equal(t, "answer", answerOf(d), c.answer)
				Equal(t, "it has a culprit", d.Culprit != nil, d.Verdict == document.Pass)
				Says(t, document.Lines(d.Findings), c.says)
				for _, skipped := range d.Skipped {
					_, isOdd := c.odd[atoi(t, skipped)]
					Equal(t, skipped+", which was skipped, is odd", isOdd, true)
				}
				reportsOf(t, d)
			})
		}
	}
}

// reportsOf checks that every format can be written whole, and returns the text.
func reportsOf(t *testing.T, d *document.Study) string {
	written := map[string]string{}
	for _, format := range report.Formats {
		var out strings.Builder
		Must(t, format.Write(&out, report.OfStudy(d)))
		Omits(t, strings.ReplaceAll(out.String(), "isNaN(", ""), "NaN", "%!", "Inf%")
		written[format.Name] = out.String()
	}
	return written["text"]
}

func atoi(t *testing.T, s string) int {
	n, err := strconv.Atoi(s)
	Must(t, err)
	return n
}

func TestTwoValuesNeedOneTest(t *testing.T) {
	d := commits{slowdowns: slowerFrom(1)}.quiet().run(t, bisectionOf(1, ""))
	Equal(t, "answer", answerOf(d), "named [1 1]")
	Equal(t, "launches", d.Launches, 16)
	Says(t, reportsOf(t, d), "The culprit is 1.", "slower than 0 on end-to-end latency")
}

func TestBisectingByOtherFigures(t *testing.T) {
	const twoLanes = "lanes: [{name: chat, workload: {use: synthetic}, warmup: 0, requests: 8, concurrency: [1, 2], " +
		"slo: {e2e: 520ms}, primary_metric: e2e}]\nisolation: lane\n"
	for gates, want := range map[string]struct {
		measure document.Measure
		change  float64
	}{
		"[{lane: chat/c2, metric: ttft, stat: p90, max: 1s}, {max_regression: 1%}]": {
			document.Measure{Lane: "chat/c2", Metric: "ttft", Stat: "p90", Unit: "percent"}, 10,
		},
		"[{metric: output_tps, max_regression: 50%, severity: warn}]": {
			document.Measure{Lane: "chat/c1", Metric: "output_tps", Stat: "mean", Unit: "percent"}, -9.1,
		},
		"[{metric: attainment, min: 50%}]": {
			document.Measure{Lane: "chat/c1", Metric: "attainment", Stat: "mean", Unit: "points"}, -100,
		},
	} {
		d := commits{slowdowns: slowerFrom(3)}.quiet().run(t, bisectionOf(8, twoLanes+"gates: "+gates))
		Equal(t, "answer", answerOf(d), "named [3 3]")
		Equal(t, "measure", d.Measure, want.measure)
		Near(t, "the change at the bad end", d.Values[8].Change, want.change, 0.5)
		Near(t, "percent explained", d.Explained, 100, 5)
		Equal(t, "lanes that ran", len(d.Confirmation.Lanes), 1)
	}
}

func TestASuspectThatIsNotConfirmedIsNotNamed(t *testing.T) {
	// The culprit is 13, and the first probe of 10 is slow by bad luck, which sends the search the wrong way.
	history := commits{slowdowns: slowerFrom(13)}
	w, launches := history.quiet(), 0
	w.launch = func(arm *pb.Arm) server {
		if numberOf(arm) == 10 && launches < 2 {
			launches++
			return server{time: 1.1}
		}
		return history.launch(arm)
	}
	d := w.run(t, bisectionOf(20, ""))
	Equal(t, "answer", answerOf(d), "a range [9 20] not_confirmed")
	Equal(t, "culprit", d.Culprit, nil)
	Says(t, reportsOf(t, d), "No single culprit", "among the 12 values from 9 to 20",
		"The search pointed at 10", "with 8 as the good value and 20 as the bad one")
}

func TestOneCrashOfTheGoodEndIsNoOtherValuesFault(t *testing.T) {
	history := commits{slowdowns: slowerFrom(10)}
	w, launches := history.quiet(), 0
	w.launch = func(arm *pb.Arm) server {
		s := history.launch(arm)
		if numberOf(arm) == 0 {
			launches++
			s.crashes = launches == 9
		}
		return s
	}
	d := w.run(t, bisectionOf(20, ""))
	Equal(t, "answer", answerOf(d), "named [10 10]")
	Equal(t, "skipped", len(d.Skipped), 0)
}

func TestALongBrokenStretchCostsFewBuilds(t *testing.T) {
	d := commits{slowerFrom(720), each(300, 700, server{broken: true})}.quiet().run(t, bisectionOf(1000, ""))
	Equal(t, "answer", answerOf(d), "named [720 720]")
	AtMost(t, "builds that failed, against a binary search for each edge", len(d.Skipped), 2*9)

	d = commits{slowerFrom(150), each(20, 280, server{broken: true})}.quiet().run(t, bisectionOf(300, ""))
	Equal(t, "builds that failed around the culprit", len(d.Skipped), mostSkipped)
	Says(t, answerOf(d), "a range", "values_skipped")
	Equal(t, "the range holds nearly all the stretch", holds(t, d, 25) && holds(t, d, 275), true)
}

func TestABisectionKeepsToItsBound(t *testing.T) {
	for _, bound := range []int{56, 70, 120} {
		spec := bisectionOf(64, "")
		spec.MaxLaunches = uint32(bound)
		w := commits{slowdowns: slowerFrom(40)}.quiet()
		w.noise = 0.03
		w.agents = 4
		d := w.run(t, spec)
		AtMost(t, "launches", d.Launches, bound)
		Equal(t, "the range holds the culprit", holds(t, d, 40), true)
		Equal(t, "it is named", d.Culprit != nil, bound == 120)
		Equal(t, "it blames the bound", strings.HasSuffix(answerOf(d), "launch_bound"), bound != 120)
	}
	spec := bisectionOf(64, "")
	spec.MaxLaunches = 60
	Says(t, reportsOf(t, commits{}.quiet().run(t, spec)), "not reproduced", "left room for 5 of the 20 blocks")
}

func TestWhatCannotBeBisected(t *testing.T) {
	value := func(v string) func(*pb.StudySpec) {
		return func(spec *pb.StudySpec) { spec.Bisection.Revisions[20].Value = v }
	}
	for says, change := range map[string]func(*pb.StudySpec){
		"shell syntax":       value("$(id)"),
		"as an option":       value("--help"),
		`"7" is given twice`: value("7"),
		"has 0 values":       func(spec *pb.StudySpec) { spec.Bisection = nil },
		"must select":        func(spec *pb.StudySpec) { spec.Plan.Selection.Study = "another" },
		"needs at least 52":  func(spec *pb.StudySpec) { spec.MaxLaunches = 51 },
		"cannot regress":     func(spec *pb.StudySpec) { spec.Plan = bisectionOf(30, countGate).Plan },
		"1many": func(spec *pb.StudySpec) {
			spec.Plan.Text = bisectionOf(30, "server: {cost_per_hour: '1${n}'}").Plan.Text
			value("many")(spec)
		},
	} {
		spec := bisectionOf(30, "")
		change(spec)
		subject, err := NewSubject(spec, 0)
		if err == nil {
			_, err = Check(subject)
		}
		Says(t, fmt.Sprint(err), says)
	}
}

const countGate = "gates: [{metric: prompt_tokens, max: 10}]"

func TestTheWeightsAreThoseOfTheFormula(t *testing.T) {
	// n = 4 and Q = 0.0262. From 1 on, k = 4 and S = 0.22; from 2 and from 3 on, k = 2 and S = 0.22.
	weights := weigh([]revision{{}, {harms: []float64{0.03, -0.03}}, {}, {harms: []float64{0.1, 0.12}}})
	ratio := math.Sqrt(4.0/2) * math.Pow((0.0262-0.0484/4)/(0.0262-0.0484/2), 1.5)
	for at, want := range []float64{0, 1, ratio, ratio} {
		Near(t, fmt.Sprint("the weight of ", at), weights[at], want/(1+2*ratio), 1e-9)
	}
}

func holds(t *testing.T, d *document.Study, culprit int) bool {
	return d.Range != nil && atoi(t, d.Range[0]) <= culprit && culprit <= atoi(t, d.Range[1])
}

// bisectionFigures sums up simulated bisections.
type bisectionFigures struct {
	launches, searchLaunches, widths []float64
	reproduced, held, named, wrong   int
}

// simulate splits a regression of 10% among some commits, on 4 agents that are 10% apart. A tenth of the commits do not
// build, in stretches of up to a fiftieth of them all.
func (f *bisectionFigures) simulate(t *testing.T, seed uint64, bad, regressions int, noise float64) {
	random := seeded(seed)
	history := commits{slowdowns: map[int]float64{}, odd: map[int]server{}}
	for len(history.slowdowns) < regressions {
		history.slowdowns[1+random.IntN(bad)] = math.Pow(1.1, 1/float64(regressions))
	}
	for len(history.odd) < bad/10 {
		first, length := 1+random.IntN(bad-1), 1+random.IntN(max(3, bad/50))
		for at := first; at < min(bad, first+length); at++ {
			history.odd[at] = server{broken: true}
		}
	}
	w := &world{random: random, noise: noise, hostSpread: 0.1, agents: 4, launch: history.launch}
	d := w.run(t, bisectionOf(bad, ""))
	f.launches = append(f.launches, float64(d.Launches))
	if d.Range == nil {
		return
	}
	f.reproduced++
	searched := d.Launches
	if d.Confirmation != nil {
		searched -= d.Steps[len(d.Steps)-1].Launches
	}
	f.searchLaunches = append(f.searchLaunches, float64(searched))
	isHeld := false
	for culprit := range history.slowdowns {
		isHeld = isHeld || holds(t, d, culprit)
	}
	f.count(d, isHeld)
	if d.Culprit == nil {
		f.widths = append(f.widths, float64(atoi(t, d.Range[1])-atoi(t, d.Range[0])+1))
	}
}

func (f *bisectionFigures) count(d *document.Study, isHeld bool) {
	if isHeld {
		f.held++
	}
	if d.Culprit != nil {
		f.named++
	}
	if d.Culprit != nil && !isHeld {
		f.wrong++
	}
}

func TestCalibrationOfBisection(t *testing.T) {
	Slow(t)
	for _, c := range []struct {
		commits, regressions int
		noise, launches      float64
	}{
		{1000, 1, 0.01, 89}, {1000, 1, 0.03, 105}, {1000, 1, 0.08, 293},
		{64, 1, 0.01, 62}, {64, 1, 0.03, 71}, {64, 1, 0.08, 200}, {1000, 2, 0.03, 400},
	} {
		var f bisectionFigures
		for seed := range uint64(*bisections) {
			f.simulate(t, seed, c.commits, c.regressions, c.noise)
		}
		t.Logf("%d commits, %d bad, noise %g: of %d, %d reproduced, %d held, %d named, %d wrongly; "+
			"median range %g; %.0f launches, %.0f before the confirmation",
			c.commits, c.regressions, c.noise, *bisections, f.reproduced, f.held, f.named, f.wrong,
			stats.Describe(f.widths).Median, stats.Mean(f.launches), stats.Mean(f.searchLaunches))
		runs := float64(*bisections)
		chance := func(share float64) float64 { return 3 * math.Sqrt(share*(1-share)/runs) }
		AtLeast(t, "reproduced", float64(f.reproduced)/runs, 0.97-chance(0.97))
		AtMost(t, "innocent commits named", float64(f.wrong)/runs, 0.005+chance(0.005))
		standardError := math.Sqrt(stats.Variance(f.searchLaunches) / runs)
		AtMost(t, "launches", stats.Mean(f.searchLaunches), 1.1*c.launches+3*standardError)
		if c.regressions == 1 {
			AtLeast(t, "answers that hold the culprit", float64(f.held)/float64(f.reproduced), 0.99-chance(0.99))
		}
	}
}

func TestCalibrationOfBisectingNoChange(t *testing.T) {
	Slow(t)
	var f bisectionFigures
	runs := 5 * *bisections
	for seed := range uint64(runs) {
		f.simulate(t, seed, 64, 0, 0.03)
	}
	t.Logf("of %d, %d were taken for reproduced, and %d named a commit", runs, f.reproduced, f.named)
	AtMost(t, "reproduced", float64(f.reproduced)/float64(runs), 0.035+3*math.Sqrt(0.035/float64(runs)))
	AtMost(t, "named", float64(f.named)/float64(runs), 0.002+3*math.Sqrt(0.002/float64(runs)))
}
