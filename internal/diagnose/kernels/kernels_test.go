package kernels

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/diagnose/kineto"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// times gives the seconds that each operation takes in one step.
type times map[string]float64

func decoding(batch, count int, perStep times) *kineto.Trace {
	steps := &kineto.Steps{Count: count, Operations: map[string]kineto.Usage{}}
	for name, seconds := range perStep {
		steps.Operations[name] = kineto.Usage{Calls: count, Seconds: seconds * float64(count)}
	}
	shape := kineto.Shape{Stage: kineto.Decode, Batch: batch}
	return &kineto.Trace{Device: kineto.GPU, Steps: map[kineto.Shape]*kineto.Steps{shape: steps}}
}

func find(rows []document.Kernel, kind, name string) document.Kernel {
	return rows[slices.IndexFunc(rows, func(k document.Kernel) bool { return k.Kind == kind && k.Name == name })]
}

func TestAnotherMixOfBatchesIsNoChange(t *testing.T) {
	mix := func(small, large int) *kineto.Trace {
		trace := decoding(1, small, times{"gemm": 1})
		trace.Add(decoding(32, large, times{"gemm": 5}))
		return trace
	}
	candidate := mix(10, 90)
	candidate.Add(decoding(64, 50, times{"gemm": 9}))
	rows, notes := Compare([]Pair{{mix(90, 10), candidate}}, Alpha)
	gemm := find(rows, "matmul", "gemm")
	Near(t, "change", gemm.Change, 0, 1e-12)
	Near(t, "time", gemm.Baseline, 3, 1e-12)
	Equal(t, "steps", gemm.Steps, 20)
	Equal(t, "one pair has an interval", gemm.Low.Known(), false)
	Equal(t, "notes", len(notes), 0)

	rows, notes = Compare([]Pair{{decoding(16, 5, times{"gemm": 1}), decoding(2, 5, times{"gemm": 1})}}, Alpha)
	Equal(t, "rows without like steps", len(rows), 0)
	Says(t, notes, "the baseline has mostly about batch 16, and the candidate mostly about batch 2")
}

func TestARenamedKernelLeavesItsKindAlone(t *testing.T) {
	rows, _ := Compare([]Pair{{decoding(1, 5, times{"gemm_64": 2}), decoding(1, 9, times{"gemm_128": 2})}}, Alpha)
	Equal(t, "the old", find(rows, "matmul", "gemm_64").Presence, document.Vanished)
	Equal(t, "the new", find(rows, "matmul", "gemm_128").Presence, document.Appeared)
	Near(t, "their kind", find(rows, "matmul", "").Change, 0, 1e-12)
}

func TestASlowRankIsNoSlowNetwork(t *testing.T) {
	launch := func(servers map[string][]times) *kineto.Trace {
		l := &Launch{}
		for folder, ranks := range servers {
			for _, perStep := range ranks {
				l.add(folder, decoding(1, 5, perStep))
			}
		}
		return l.Trace()
	}
	sound, waits, slow := times{"gemm": 5, "nccl": 1}, times{"gemm": 5, "nccl": 5}, times{"gemm": 9, "nccl": 1}
	for _, c := range []struct {
		why                  string
		candidate            map[string][]times
		communication, whole float64
	}{
		{"one slow rank", map[string][]times{"0": {waits, waits, waits, slow}}, 0, 4},
		{"a slow network", map[string][]times{"0": {waits, waits, waits, waits}}, 4, 4},
		{"one replica's slow network", map[string][]times{"0": {sound, sound}, "1": {waits, waits}}, 2, 2},
	} {
		rows, _ := Compare([]Pair{{launch(map[string][]times{"0": {sound, sound}}), launch(c.candidate)}}, Alpha)
		Near(t, c.why+": communication", find(rows, "communication", "").Change, c.communication, 1e-9)
		Near(t, c.why+": the step", find(rows, document.AllKinds, "").Change, c.whole, 1e-9)
	}
}

func TestAnEmptyFileLeavesOutItsLaunch(t *testing.T) {
	l := &Launch{}
	l.add(".", decoding(1, 5, times{"gemm": 1}))
	l.Read("rank1.json", strings.NewReader(""), false)
	Equal(t, "trace", l.Trace(), nil)
	Says(t, l.problems, "rank1.json was left out")
}

func TestKernelsAreNotComparedWithOperators(t *testing.T) {
	onCPU := decoding(1, 5, times{"gemm": 1})
	onCPU.Device = kineto.CPU
	rows, notes := Compare([]Pair{{decoding(1, 5, times{"gemm": 1}), onCPU}}, Alpha)
	Equal(t, "rows", len(rows), 0)
	Says(t, notes, "some have none")
}

// Each launch has 3% of noise in common, and each of its 40 operations 3% of its own.
func TestEqualArmsSeldomDifferAndASlowOperationIsFound(t *testing.T) {
	Slow(t)
	const runs = 400
	random := rand.New(rand.NewPCG(1, 2))
	launch := func(slowdown float64) *kineto.Trace {
		luck := 0.03 * random.NormFloat64()
		perStep := times{"attention": slowdown * math.Exp(luck+0.03*random.NormFloat64())}
		for i := range 39 {
			perStep[fmt.Sprint([]string{"gemm", "norm", "copy"}[i%3], i)] =
				math.Exp(luck+0.03*random.NormFloat64()) * 2 / float64(1+i)
		}
		return decoding(1, 10, perStep)
	}
	compare := func(slowdown float64) []document.Kernel {
		var pairs []Pair
		for range 4 {
			pairs = append(pairs, Pair{launch(1), launch(slowdown)})
		}
		rows, _ := Compare(pairs, Alpha)
		return rows
	}
	var alarms, found int
	for range runs {
		if slices.ContainsFunc(compare(1), document.Kernel.Significant) {
			alarms++
		}
		if find(compare(2), "attention", "attention").Significant() {
			found++
		}
	}
	t.Logf("of %d runs, %d with equal arms differ, and %d find a doubled operation", runs, alarms, found)
	AtMost(t, "false alarms", alarms, runs*Alpha)
	AtLeast(t, "found", found, runs*0.95)
}

func TestALaunchIsTheMeanOfTheRanksThatRanTheModel(t *testing.T) {
	const rank = `[{"ph":"X","cat":"user_annotation","name":"step[DECODE bs=1]","ts":0,"dur":9},
		{"ph":"X","cat":%q,"name":"gemm","ts":0,"dur":%d}]`
	read := func(files ...string) []*Launch {
		l := &Launch{}
		for _, content := range files {
			l.Read("a.json", strings.NewReader(content), false)
		}
		return []*Launch{l}
	}
	baseline := read(fmt.Sprintf(rank, "kernel", 10))
	ranks := []string{
		fmt.Sprintf(rank, "cpu_op", 999), fmt.Sprintf(rank, "kernel", 10), fmt.Sprintf(rank, "kernel", 30), "{}",
	}
	rows, _ := CompareLaunches(baseline, read(ranks...), Alpha)
	Near(t, "change", find(rows, "matmul", "gemm").Change, 10e-6, 1e-12)

	withCut := read(append(ranks, rank[:90])...)
	rows, _ = CompareLaunches(baseline, withCut, Alpha)
	Equal(t, "rows where a rank is cut", len(rows), 0)
	Says(t, Problems(withCut), "a.json was left out: the trace is cut short")
}
