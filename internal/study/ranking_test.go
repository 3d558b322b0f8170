package study

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func textOf(t *testing.T, d *document.Study) string {
	t.Helper()
	var out strings.Builder
	Must(t, report.Text.Write(&out, report.OfStudy(d)))
	return out.String()
}

func TestArmsOfDifferentBatchesAreComparedExactly(t *testing.T) {
	timeOf := func(n int) float64 { return 0.3 + 0.04*float64(n) }
	for seed, candidates := range []int{8, 13, 13, 13, 30} {
		w := &world{random: seeded(uint64(seed)), hostSpread: 0.3, launch: func(arm *pb.Arm) server {
			if numberOf(arm) == 0 {
				return server{time: 2}
			}
			return server{time: timeOf(numberOf(arm))}
		}}
		d := w.run(t, tuningOf(candidates, ""))
		for i, ranked := range d.Ranking {
			want := 100 * (timeOf(i+1)/timeOf(1) - 1)
			Equal(t, fmt.Sprint("rank ", i+1), ranked.Vars["n"], strconv.Itoa(i+1))
			Near(t, ranked.Name, ranked.Behind, want, 0.1)
			Near(t, "the value of "+ranked.Name, d.Variables[0].Values[i].Behind, want, 0.1)
		}
	}
}

func TestVariablesThatOnlyChangeTogetherHaveNoFigure(t *testing.T) {
	const plan = `
version: 1
vars: {a: 1, b: 1, c: 1}
server: {command: 'serve ${a} ${b} ${c}'}
arms:
  - {name: base}
  - {name: m, vars: {b: 1}, matrix: {a: [2, 4]}}
  - {name: other, vars: {a: 8, b: 2, c: 2}}
lanes: [` + chatLane + "]"
	w := &world{random: seeded(1), launch: func(arm *pb.Arm) server { return server{time: 1 / float64(numberOf(arm))} }}
	d := w.run(t, &pb.StudySpec{Kind: Tune, Plan: &pb.Plan{Text: []byte(plan)}})
	var figures []string
	for _, variable := range d.Variables {
		for _, level := range variable.Values {
			figures = append(figures, fmt.Sprintf("%s=%s: %.0f", variable.Name, level.Value, level.Behind))
		}
	}
	Equal(t, "figures", strings.Join(figures, ", "), "a=2: 100, a=4: 0, a=8: NaN, b=1: NaN, b=2: NaN")
}

func TestEveryFigureOfATuningIsBMinusAOverA(t *testing.T) {
	lanesOf := func(metrics ...string) string {
		var lanes []string
		for i, name := range metrics {
			lanes = append(lanes, strings.NewReplacer("chat", fmt.Sprint("l", i), "e2e", name).Replace(chatLane))
		}
		return "lanes: [" + strings.Join(lanes, ", ") + "]"
	}
	for _, c := range []struct {
		lanes          string
		change, behind float64
		says           []string
	}{
		{lanesOf("ttft"), -60, 100, []string{"60.0%", "m/n=1 6 +100.0%"}},
		{lanesOf("ttft", "ttft"), -60, 100, []string{
			"60.0% better", "TTFT over 2 lanes changes by -60.0% (confidence interval -60.",
		}},
		{lanesOf("output_tps", "output_tps"), 150, 50, []string{"150.0% better", "m/n=1 6 -50.0%"}},
		{lanesOf("ttft", "output_tps"), -60, 100, []string{"the geometric mean of TTFT and 1/output throughput"}},
	} {
		w := ladder(map[int]server{1: {time: 0.8}, 2: {time: 0.4}})
		w.noise = 1e-5
		d := w.run(t, tuningOf(2, c.lanes))
		change := d.Winner.Change
		Near(t, "the change", change.Percent, c.change, 0.05)
		Near(t, "the gain", d.Winner.Gain, math.Abs(c.change), 0.05)
		Equal(t, "the interval holds it", change.Low < change.Percent && change.Percent < change.High, true)
		Near(t, "rank 2", d.Ranking[1].Behind, c.behind, 0.05)
		Says(t, textOf(t, d), c.says...)
	}
}

func TestAnArmWhoseProgramIsMissingIsRemoved(t *testing.T) {
	// Some of these leave a batch with no candidate, so that it ends before the baseline's launch.
	for _, present := range []string{"1", "9", "1 2", "3 5 7", "1 2 3 4 5 6 7 8"} {
		for seed := range uint64(3) {
			w := ladder(nil)
			w.random = seeded(seed)
			w.isMissing = func(arm *pb.Arm) bool { return !strings.Contains("0 "+present, arm.Command[1]) }
			d := w.run(t, tuningOf(9, ""))
			Equal(t, "winner", winnerOf(d), "m/n="+present[len(present)-1:])
			for _, ranked := range d.Ranking {
				isMissing := !strings.Contains(present, ranked.Vars["n"])
				Equal(t, ranked.Name+" was removed", ranked.Failure != nil, isMissing)
			}
		}
	}
}

func TestAnInvalidTuningShowsTheCrash(t *testing.T) {
	for says, odd := range map[string]map[int]server{
		"base, gives nothing to compare with: the server exited; its output ends: its last words": {
			0: {crashes: true},
		},
		"no answer. The plugin exited": {5: {breaksWorkload: true}},
	} {
		d := ladder(odd).run(t, tuningOf(9, ""))
		Equal(t, "verdict", d.Verdict, document.Invalid)
		Equal(t, "the cause", d.Findings[0].Code, finding.LaunchFailed)
		Equal(t, "findings", len(d.Findings), 1)
		Says(t, textOf(t, d), says, "orchestrator logs "+d.FailedIn+" "+d.Findings[0].Detail.Incarnation)
	}
}

func TestTheWinnersCommandsRunAsPrinted(t *testing.T) {
	const plan = `
version: 1
vars: {n: 0}
server:
  build: [sh, -c, 'echo built ${n} > made']
  setup: [sh, -c, 'echo "set up ${n} $MODE" > state']
  command: [cat, '${build}/made', state]
  teardown: [rm, state]
  before_phase: [echo, 'before ${n}']
  request: {top_k: '${n}'}
  env: {MODE: "it's"}
  dir: work
arms: [{name: base}, {name: m, vars: {n: 7}}]
lanes: [` + chatLane + "]"
	w := &world{random: seeded(1), noise: 0.002, launch: func(arm *pb.Arm) server {
		return server{time: map[string]float64{"base": 1, "m": 0.5}[arm.Name]}
	}}
	shown := textOf(t, w.run(t, &pb.StudySpec{Kind: Tune, Plan: &pb.Plan{Text: []byte(plan)}}))
	Says(t, shown, "before_phase", "before 7", `"top_k":7`)
	_, rest, _ := strings.Cut(shown, "The winner's build, setup, command and teardown\n")
	script, _, _ := strings.Cut(rest, "\n\n")
	shell := exec.Command("sh", "-ec", script)
	shell.Dir = t.TempDir()
	shell.Env = append(os.Environ(), "TMPDIR="+shell.Dir)
	Must(t, os.Mkdir(filepath.Join(shell.Dir, "work"), 0o700))
	output, err := shell.CombinedOutput()
	Equal(t, "output", string(output), "built 7\nset up 7 it's\n")
	Must(t, err)
}
