package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const together = "launch: together\n"

// turns spells the arms of a lane's measured rows in the order in which they were recorded.
func turns(rows []row, lane string) string {
	var arms []string
	for _, row := range rows {
		if row.Lane == lane && strings.HasPrefix(row.Phase, "measured") {
			arms = append(arms, row.Arm)
		}
	}
	return strings.Join(arms, "")
}

func hasFinding(d *document.Document, code finding.Code, effect finding.Effect) bool {
	isIt := func(f document.Finding) bool { return f.Code == code && f.Effect == effect }
	return slices.ContainsFunc(d.Findings, isIt)
}

func TestArmsLaunchedTogetherTakeTurns(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(together+`
arms: [{name: a}, {name: b}]
server: {command: '%s'}
blocks: 1
lanes:
  - {name: serial, %[2]s, requests: 4, equal: [output, work]}
  - {name: batch, %[2]s, concurrency: 2, requests: 2, iterations: 2, equal: [output, work]}`, sim, shortCases))
	Equal(t, "launched together", d.LaunchedTogether, true)
	first, second := d.Provenance.Incarnations[0].Arm, d.Provenance.Incarnations[1].Arm
	spell := strings.NewReplacer("1", first, "2", second, " ", "").Replace
	rows := r.rows()
	Equal(t, "the batch lane's turns", turns(rows, "batch"), spell("11 22 22 11  22 11 11 22"))
	// A row is recorded a moment after its request, so the next request's may overtake it on a busy core.
	Equal(t, "the serial lane's rows of A", strings.Count(turns(rows, "serial"), "A"), 8)
	for _, row := range rows {
		Equal(t, "the arm of a row of "+row.Incarnation, strings.ToLower(row.Arm), row.Incarnation[2:])
	}
	for name, lane := range d.Lanes {
		Equal(t, name+": pairs", len(lane.Pairs), 2)
		Equal(t, name+": valid", lane.Valid, true)
	}
}

func TestTurnsOnOneServerKeepTheirOwnCountersAndClocks(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(together+`
arms: [{name: a, url: %q}]
blocks: 1
lanes:
  - {name: serial, %[2]s, requests: 3}
  - {name: batch, %[2]s, concurrency: 3, requests: 3}`, r.simulator(), shortCases), "--aa")
	for name, lane := range d.Lanes {
		for _, launch := range lane.Incarnations {
			phase := launch.Phases[len(launch.Phases)-1]
			Equal(t, name+": requests that the server counted in "+launch.Incarnation, phase.Server["requests"], 3)
		}
	}
}

// oneAtATime is a script for a server that cannot start while another holds the memory.
const oneAtATime = `[ -e roomy ] || { exec 9> memory; flock -n 9 || { echo out of memory; exit 1; }; }`

func TestAServerThatDoesNotFitIsNotBlamed(t *testing.T) {
	r := newRig(t)
	Says(t, r.fails(5, "submit", r.scripted("a b", oneAtATime, together)),
		"the servers do not fit together", "starts alone", "launch: separate", "out of memory")
	Equal(t, "launches: the pair, and the second alone", r.launches(), 3)
	Omits(t, r.ok("report"), "invalid")

	r.write("roomy", "")
	d := r.document(0, "resume")
	Equal(t, "failures", len(d.Failures), 0)
	Equal(t, "the result says what happened", hasFinding(d, finding.DidNotFit, finding.NoRecommendation), true)
}

func TestAnArmThatFailsAloneTooIsBlamed(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.scripted("a b", `[ $n = 1 ] || { echo bad flag; exit 1; }`, together))
	Equal(t, "failures", len(d.Failures), 1)
	Says(t, d.Failures[0].Incarnation, "-alone")
	Says(t, r.ok("logs", d.ID, d.Failures[0].Incarnation), "bad flag")
}

func TestABrokenCandidateIsDroppedFromItsCompany(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(4, r.scripted("a b c", `[ $ARM != c ] || exit 1`, together+"on_arm_failure: drop"))
	Equal(t, "the dropped arm", d.Failures[0].Dropped, "C")
	Equal(t, "the other candidate", d.Candidates["B"].Verdict, document.None)
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 0)
}

const slowLane = `{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, %s}`

func TestACrashBetweenTurnsEndsTheOthersTurn(t *testing.T) {
	r := newRig(t)
	submitted := r.start("submit", "--json", r.plan(together+`
arms: [{name: a}, {name: b}]
server: {command: [sh, -c, 'echo $$ > $ACTOR_DIR/last; exec %s']}
blocks: 1
lanes: [`+slowLane+`]`, sim, "concurrency: 2, warmup: 0, duration: 1h"))
	r.awaitRows(1)
	r.shell("kill -SEGV $(cat last)")
	d := submitted.exits(4).document()
	Equal(t, "failures", len(d.Failures), 1)
	Equal(t, "the launch that failed", d.Failures[0].Incarnation, d.Provenance.Incarnations[1].Incarnation)
}

func TestACandidateThatCrashesUnderLoadLeavesTheOthersTheirTurns(t *testing.T) {
	Slow(t)
	r := newRig(t)
	submitted := r.start("submit", "--json", r.plan(together+`
arms: [{name: a, env: {ARM: a}}, {name: b, env: {ARM: b}}, {name: c, env: {ARM: c}}]
server: {command: [sh, -c, 'echo $$ > $ACTOR_DIR/$ARM; exec %s']}
on_arm_failure: drop
blocks: 1
lanes: [`+slowLane+`]`, sim, "warmup: 0, duration: 2s"))
	r.awaitRows(1)
	r.shell("kill -SEGV $(cat b)")
	d := submitted.exits(4).document()
	Equal(t, "the dropped arm", d.Failures[0].Dropped, "B")
	Equal(t, "the other candidate", d.Candidates["C"].Verdict, document.None)
}

func TestArmsWithGPUsOfTheirOwnStartAtOnceAndSwapThem(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	// Neither serves before the other has been started.
	const waits = `cd $ACTOR_DIR; echo >> launches; until [ $(($(wc -l < launches) % 2)) = 0 ]; do sleep 0.01; done`
	d := r.submit(0, r.plan(together+`
arms: [{name: a}, {name: b}]
server: {command: [sh, -c, '%s; exec %s'], gpus: 1}
placement: {gpus: 2}
blocks: 1
lanes: [%s, {name: batch, %s, concurrency: 2, requests: 2}]`, waits, sim, tiny, shortCases))
	gpus := map[string][]string{}
	for _, launch := range d.Provenance.Incarnations {
		gpus[launch.Arm] = append(gpus[launch.Arm], launch.Env["CUDA_VISIBLE_DEVICES"])
	}
	first, second := d.Provenance.Incarnations[0].Arm, d.Provenance.Incarnations[1].Arm
	Equal(t, "GPUs", fmt.Sprint(gpus[first], gpus[second]), "[0 1] [1 0]")
	for lane, want := range map[string]bool{"batch": true, "tiny": false} {
		energy := d.Lanes[lane].Arms["A"].Metrics["joules_per_token"]
		Equal(t, lane+" has figures of a GPU", len(d.Lanes[lane].Incarnations[0].Phases[0].GPUs) > 0, want)
		Equal(t, lane+" has energy without them", energy.Mean.Known() && !want, false)
	}
}

func TestArmsThatShareAGPUHaveNoFiguresOfIt(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	r.write("clocks_throttle_reasons.active", "0x0000000000000004")
	d := r.submit(0, r.plan(together+`
arms: [{name: a}, {name: b}]
server: {command: '%s'}
blocks: 1
lanes: [{name: l, %s, concurrency: 2, requests: 2}]`, sim, shortCases))
	Equal(t, "energy is known", d.Lanes["l"].Arms["A"].Metrics["joules_per_token"].Mean.Known(), false)
	Says(t, d.Warnings, "throttled while measuring (sw_power_cap)")
}

func TestACandidateThatSpinsWhileIdleCannotPass(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	d := r.submit(3, r.plan(together+`
arms:
  - {name: a, command: '%[1]s'}
  - {name: b, command: [sh, -c, 'while :; do :; done & exec %[1]s']}
blocks: 2
lanes: [`+strings.Replace(slowLane, "%s", "duration: 400ms", 1)+`]
accept: [guard_worse]
gates: [{max_regression: 1000%%}]`, sim))
	Equal(t, "it is in the way", hasFinding(d, finding.IdleServerBusy, finding.NoPass), true)
}

func TestLaunchesTogetherOutliveAKilledAgentAndAreExtended(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.join("one")
	const undecided = "accept: [guard_worse]\ngates: [{metric: attainment, min: 99.9%%}]\n"
	plan := strings.Replace(gated, "requests: 3}", "requests: 3, slo: {e2e: 1h}}", 1)
	id := f.detach(f.plan(together+undecided+plan, 1))
	f.awaitLaunches(2)
	f.agents["one"].kill()
	f.awaitTeardowns()
	f.release()
	f.startAgent("one")
	Equal(t, "lost attempts", f.document(3, "watch", id).Blocks.LostAttempts, 1)
	d := f.document(3, "extend", id, "--blocks", "1")
	Equal(t, "pairs", len(d.Lanes["tiny"].Pairs), 6)
	f.checkExactlyOnce(id, gatedRowsPerBlock)
}
