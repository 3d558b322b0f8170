package study

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/history"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var simulatedYears = flag.Int("years", 10, "how many years of nights to simulate for each figure of a history")

const nightsInAYear = 365

// A night's rev is its number and its true time.
const nightlyPlan = `version: 1
name: nightly
vars: {rev: 0_1}
server: {command: 'serve ${port} ${rev}'}
arms: [{name: pinned, vars: {rev: 0_1}}, {name: tonight}]
lanes: [{name: l, workload: {use: synthetic}, requests: 1, primary_metric: ttft}]
`

// calendar makes up a point each night, and has its suspects confirmed in a world.
type calendar struct {
	world
	oneArm  bool
	host    float64
	times   []float64
	entries []history.Entry
	tested  []document.Change
	// launches counts those of confirmations.
	launches int
}

func newCalendar(seed uint64, noise float64, oneArm bool) *calendar {
	launch := func(arm *pb.Arm) server {
		_, spelled, _ := strings.Cut(arm.Command[2], "_")
		time, err := strconv.ParseFloat(spelled, 64)
		return server{time: time, crashes: err != nil}
	}
	return &calendar{oneArm: oneArm, world: world{random: seeded(seed), noise: noise, hostSpread: 0.02, launch: launch}}
}

// addNight runs one block, on a host that varies by 2% a night, walks by 0.3%, and jumps by 3% every 60 nights or so.
func (c *calendar) addNight(time float64) {
	c.host += 0.003 * c.random.NormFloat64()
	if c.random.IntN(60) == 0 {
		c.host += math.Copysign(0.03, c.random.NormFloat64())
	}
	host := c.host + 0.02*c.random.NormFloat64()
	meanOf := func(launches float64) float64 {
		return math.Exp(host + c.noise/math.Sqrt(launches)*c.random.NormFloat64())
	}
	summary := &pb.Summary{}
	figure := &pb.Figure{Metric: "ttft", Value: time * meanOf(1)}
	if !c.oneArm {
		summary.Baseline = "pinned"
		figure.Value = time * meanOf(2)
		figure.BaselineValue = meanOf(2)
		figure.Percent = 100 * (figure.Value/figure.BaselineValue - 1)
	}
	summary.Lanes = []*pb.LaneSummary{{Lane: "l", Arm: "tonight", Figures: []*pb.Figure{figure}}}
	e := &pb.Experiment{Id: fmt.Sprint(len(c.times)), SubmittedUnixUs: int64(len(c.times))}
	c.entries = append(c.entries, history.Entry{Experiment: e, Summary: summary})
	c.times = append(c.times, time)
}

func (c *calendar) history(t testing.TB) *document.Study {
	t.Helper()
	// A year of nights keeps a long simulation's time linear.
	entries := c.entries[max(0, len(c.entries)-nightsInAYear):]
	d, err := history.Of(&pb.HistoryRequest{}, entries, c.tested[max(0, len(c.tested)-history.Window):])
	Must(t, err)
	return d
}

func snapshotOf(t testing.TB, plan *pb.Plan) *pb.Snapshot {
	t.Helper()
	schedule, err := plans.Expand(plan, plans.Options{})
	Must(t, err)
	return &pb.Snapshot{Plan: plan, Schedule: schedule}
}

func (c *calendar) snapshot(t testing.TB, point document.Point) *pb.Snapshot {
	night, err := strconv.Atoi(point.Experiment)
	Must(t, err)
	set := map[string]string{"rev": fmt.Sprint(night, "_", c.times[night])}
	return snapshotOf(t, &pb.Plan{FileName: "nightly.yaml", Text: []byte(nightlyPlan), Set: set})
}

// confirm tests every suspect, as `history --confirm` does, and returns what became of them.
func (c *calendar) confirm(t testing.TB, maxLaunches uint32) (changes []document.Change) {
	t.Helper()
	h := c.history(t).History
	for _, suspects := range SuspectsIn(h) {
		spec, err := suspects.Spec(h, c.snapshot(t, suspects[0].Earlier), c.snapshot(t, suspects[0].Later))
		Must(t, err)
		spec.MaxLaunches = maxLaunches
		d := c.run(t, spec)
		c.launches += d.Launches
		changes = append(changes, d.Changes...)
	}
	c.tested = append(c.tested, changes...)
	return changes
}

func (c *calendar) addNights(times ...float64) {
	for _, time := range times {
		c.addNight(time)
	}
}

func TestAStepInTheCandidateIsConfirmed(t *testing.T) {
	c := newCalendar(1, 0.01, false)
	c.addNights(1, 1, 1, 1, 1, 1, 1, 1.25, 1.25, 1.25)
	change := c.confirm(t, 0)[0]
	Equal(t, "status", change.Status, document.Confirmed)
	Near(t, "percent", change.Percent, 25, 3)
	Equal(t, "launches", c.launches, 8)
	Equal(t, "verdict", c.history(t).Verdict, document.Regress)
	Equal(t, "tests the next time", len(c.confirm(t, 0)), 0)
}

func TestAnOldStepCanBeConfirmed(t *testing.T) {
	c := newCalendar(1, 0.01, false)
	c.addNights(slices.Concat(slices.Repeat([]float64{1}, 14), slices.Repeat([]float64{1.24}, 36))...)
	change := c.confirm(t, 0)[0]
	Equal(t, "the change", fmt.Sprint(change.Experiment, " ", change.Status), "14 confirmed")
	Near(t, "percent", change.Percent, 24, 3)
	Equal(t, "verdict", c.history(t).Verdict, document.Regress)
	Equal(t, "tests the next time", len(c.confirm(t, 0)), 0)
}

func TestTheBisectionThatIsOffered(t *testing.T) {
	withSet := func(rev string) *pb.Plan {
		return &pb.Plan{Text: []byte(nightlyPlan), Set: map[string]string{"rev": rev}}
	}
	edited := func(old string) func(string) *pb.Plan {
		return func(rev string) *pb.Plan {
			return &pb.Plan{Text: []byte(strings.Replace(nightlyPlan, old, strings.Replace(old, "0_1", rev, 1), 1))}
		}
	}
	inCommand := func(rev string) *pb.Plan {
		return &pb.Plan{Text: []byte(strings.Replace(nightlyPlan, "${rev}", rev, 1))}
	}
	const all = "tonight, rev of ttft in l: 1.9 1.10 1.11"
	for _, c := range []struct {
		planOf func(rev string) *pb.Plan
		want   string
	}{{withSet, all}, {edited("\nvars: {rev: 0_1}"), all}, {inCommand, ""}} {
		var span []document.Point
		stored := map[string]*pb.Snapshot{}
		for night, rev := range []string{"1.9", "1.9", "1.10", "1.11", "1.11"} {
			id := fmt.Sprint(night)
			span = append(span, document.Point{Mention: document.Mention{Experiment: id}, Arm: "tonight"})
			stored[id] = snapshotOf(t, c.planOf(rev))
		}
		got := ""
		if offer, ok := OfferFor(document.Change{Lane: "l", Metric: "ttft"}, span, stored); ok {
			got = fmt.Sprintf("%s, %s of %s in %s:", offer.Arm, offer.Variable, offer.Metric, offer.Lane)
			for _, revision := range offer.Revisions {
				got += " " + revision.Value
			}
		}
		Equal(t, "the offer", got, c.want)
	}
}

func TestAnOfferNamesACredentialAsASecret(t *testing.T) {
	plan := strings.Replace(nightlyPlan, "\nvars: {rev: 0_1}", "\nvars: {rev: 0_1, tok: none}", 1)
	var span []document.Point
	stored := map[string]*pb.Snapshot{}
	for _, rev := range []string{"1.9", "1.10"} {
		span = append(span, document.Point{Mention: document.Mention{Experiment: rev}, Arm: "tonight"})
		set := map[string]string{"rev": rev, "tok": "hf_MadeUpForTheTests0123456789"}
		stored[rev] = snapshotOf(t, &pb.Plan{Text: []byte(plan), Set: set})
	}
	offer, ok := OfferFor(document.Change{Lane: "l", Metric: "ttft"}, span, stored)
	Equal(t, "the offer", fmt.Sprint(ok, offer.Set), "true map[tok:${secret:tok}]")
}

func TestAStepInTheHostIsDismissed(t *testing.T) {
	c := newCalendar(1, 0.01, true)
	c.addNights(1, 1, 1, 1, 1, 1, 1)
	c.host += 0.25
	c.addNights(1, 1, 1)
	Equal(t, "status", c.confirm(t, 15)[0].Status, document.Dismissed)
	Equal(t, "launches within the bound", c.launches, 12)
	Equal(t, "verdict", c.history(t).Verdict, document.Pass)
}

func TestASuspectStaysOneIfTheEarlierCandidateCrashes(t *testing.T) {
	c := newCalendar(1, 0.01, false)
	c.addNights(1, 1, 1, 1, 1, 1, 1, 1.25)
	c.launch = func(arm *pb.Arm) server { return server{time: 1, crashes: strings.HasPrefix(arm.Name, "earlier")} }
	c.confirm(t, 0)
	d := c.history(t)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Says(t, d.Changes[0].Test.Reason, "requests are missing")
}

func TestWhatAConfirmationLaunches(t *testing.T) {
	planOf := func(arm, hash string) *pb.Snapshot {
		source := "version: 1\nfiles: [lib/*]\nlanes: [{name: l, workload: {use: synthetic}}]\n" +
			"arms: [{name: a, " + arm + "}]"
		return snapshotOf(t, &pb.Plan{Text: []byte(source), Files: []*pb.File{{Source: "lib/x.py", Sha256: hash}}})
	}
	const script = "command: 'python ${files}/lib/main.py $${files} ${port}'"
	point := document.Point{Arm: "a"}
	suspects := Suspects{{Lane: "l", Metric: "ttft", Direction: document.Worse, Earlier: point, Later: point}}
	for _, c := range []struct {
		earlier, later *pb.Snapshot
		want           string
	}{
		{planOf(script, "1"), planOf(script, "1"), "in the same way"},
		{planOf(script, "1"), planOf(script+", metadata: {rev: 2}", "1"), "in the same way"},
		{planOf("url: 'http://h'", "1"), planOf("url: 'http://h'", "2"), "at one url"},
		{planOf("command: 'old ${port}'", "1"), planOf("command: 'new ${port}'", "1"),
			`[old ${port}] in ""; [new ${port}] in ""; lib/x.py=1;`},
		{planOf(script, "1"), planOf(script+", dir: lib", "2"),
			`[python ${files}/earlier/lib/main.py $${files} ${port}] in "${files}/earlier"; ` +
				`[python ${files}/later/lib/main.py $${files} ${port}] in "${files}/later/lib"; ` +
				"earlier/lib/x.py=1; later/lib/x.py=2; lib/x.py=2;"},
	} {
		spec, err := suspects.Spec(&document.History{}, c.earlier, c.later)
		if err != nil {
			Says(t, err.Error(), c.want)
			continue
		}
		var got string
		schedule := snapshotOf(t, spec.Plan).Schedule
		for _, arm := range schedule.Arms {
			got += fmt.Sprintf("%s in %q; ", arm.Command, arm.Dir)
		}
		for _, file := range schedule.Files {
			got += file.Name + "=" + file.Sha256 + "; "
		}
		Equal(t, "the confirmation", strings.TrimSpace(got), c.want)
	}
}

func TestTheRangeOfferedToBisect(t *testing.T) {
	for want, c := range map[string]struct{ good, bad map[string]string }{
		"tag": {map[string]string{"tag": "v1", "model": "m"}, map[string]string{"tag": "v2", "model": "m"}},
		"rev": {map[string]string{"rev": "1a2b3c4", "day": "1"}, map[string]string{"rev": "5d6e7f8", "day": "2"}},
		"":    {map[string]string{"rev": "a"}, map[string]string{"rev": "$(b)"}},
	} {
		Equal(t, "the variable", differing(c.good, c.bad), want)
	}
}

func isWorse(c document.Change) bool { return c.Direction == document.Worse }

// falseAlerts counts, for a year in which nothing changes, the regressions that are suspected and those confirmed.
func falseAlerts(t *testing.T, c *calendar) (suspected, confirmed float64) {
	for range *simulatedYears * nightsInAYear {
		c.addNight(1)
		for _, change := range slices.DeleteFunc(c.confirm(t, 0), func(c document.Change) bool { return !isWorse(c) }) {
			sameStep := func(earlier document.Change) bool { return !earlier.Later.Submitted.Before(change.Submitted) }
			// A step that is tested again is still one alert.
			if slices.IndexFunc(c.tested, sameStep) == slices.IndexFunc(c.tested, func(other document.Change) bool {
				return other.Experiment == change.Experiment && other.Later.Experiment == change.Later.Experiment
			}) {
				suspected++
			}
			if change.Confirmed {
				confirmed++
			}
		}
	}
	return suspected / float64(*simulatedYears), confirmed / float64(*simulatedYears)
}

// stepsFound is the share of 5% regressions that are confirmed within 14 nights.
func stepsFound(t *testing.T, noise float64, oneArm bool) float64 {
	trials := 5 * *simulatedYears
	found := 0
	for trial := range trials {
		c := newCalendar(uint64(1000+trial), noise, oneArm)
		for range history.Window {
			c.addNight(1)
			c.confirm(t, 0)
		}
		for range 14 {
			c.addNight(1.05)
			if slices.ContainsFunc(c.confirm(t, 0), func(c document.Change) bool { return c.Confirmed && isWorse(c) }) {
				found++
				break
			}
		}
	}
	return float64(found) / float64(trials)
}

func TestCalibrationOfAHistory(t *testing.T) {
	Slow(t)
	for seed, want := range []struct {
		noise, leastFound float64
		oneArm            bool
	}{{0.01, 0.95, false}, {0.03, 0.85, false}, {0.08, 0.05, false}, {0.03, 0.6, true}} {
		c := newCalendar(uint64(seed), want.noise, want.oneArm)
		suspected, confirmed := falseAlerts(t, c)
		found := stepsFound(t, want.noise, want.oneArm)
		t.Logf("noise %g, one arm %t: a year has %.1f suspected and %.2f confirmed, in %d launches; found %.1f%%",
			want.noise, want.oneArm, suspected, confirmed, c.launches / *simulatedYears, 100*found)
		AtMost(t, "false regressions that are confirmed in a year", confirmed, 0.4)
		AtLeast(t, "steps found", found, want.leastFound)
		if !want.oneArm {
			Near(t, "false suspects in a year", suspected, 3.5, 2)
		}
	}
}
