package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	faultBlocks           = 4
	faultLaunchesPerBlock = 4
	faultRowsPerBlock     = 48
	// breakTeardown is a file that makes the next teardown fail.
	breakTeardown = "break-teardown"
	// breakRouter is one that makes a candidate's router fail a request of each launch, until that has been stored.
	breakRouter = "break-router"
)

// faultPlan takes the keys of the two arms, and of the gate.
const faultPlan = `
arms: [{name: a, %s}, {name: b, %s}]
server:
  teardown:
    - sh
    - -c
    - |
      cd $ACTOR_DIR
      rm ` + breakTeardown + ` 2> /dev/null || exit 0
      echo ${launch_id} >> failed-teardowns
      exit 1
blocks: 4
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 8}}
    concurrency: 4
    requests: 12
    equal: [output, work]
gates: [{metric: e2e, %s}]`

// candidate is an arm B whose verdict is known, whatever the faults.
type candidate struct {
	name string
	plan func(t *trial) string
	// verdicts holds those that it may get.
	verdicts []document.Verdict
	// endsEarly is set if it stops its experiment.
	endsEarly bool
	// failsOnce is set if only its first launch is bad. The faults then begin once the controller has stored that.
	failsOnce bool
}

const (
	anyHonestTime = "max: 1h"
	// pausesAreNoLoss is for a sound candidate, whose times really are worse when a fault pauses its server.
	pausesAreNoLoss = "\naccept: [{code: guard_worse, lane: l}, slow_connect]"
)

var candidates = []candidate{
	{
		name: "sound",
		plan: func(t *trial) string {
			return t.plan(faultPlan+pausesAreNoLoss, launched("", 20), launched("", 20), anyHonestTime)
		},
		verdicts: []document.Verdict{document.Pass},
	},
	{
		name:      "errors in its first launch",
		plan:      planErrorsOnce,
		verdicts:  []document.Verdict{document.Invalid},
		failsOnce: true,
	},
	{
		name: "three times slower",
		plan: func(t *trial) string {
			return t.plan(faultPlan, launched("", 10), launched("", 30), "max_regression: 10%")
		},
		// A pause within a launch is noise, which may hide the regression.
		verdicts: []document.Verdict{document.Regress, document.Inconclusive},
	},
	{
		name: "crashes from the ninth launch on",
		plan: func(t *trial) string {
			crash := fmt.Sprintf("[ $(wc -l < $ACTOR_DIR/launches) -lt %d ] || kill -SEGV $$;", t.launches()+9)
			return t.plan(faultPlan, launched("", 20), launched(crash, 20), anyHonestTime)
		},
		verdicts:  []document.Verdict{document.Invalid},
		endsEarly: true,
	},
}

func launched(before string, tokenGapMs int) string {
	const command = "command: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/launches; %s exec %s --token-gap %dms']"
	return fmt.Sprintf(command, before, sim, tokenGapMs)
}

// planErrorsOnce has a candidate that looks sound in every attempt but the first, which the faults may well strike.
func planErrorsOnce(t *trial) string {
	serve := func(failingRequest int) string {
		server := &stub{models: "m", fail: func(request int, w http.ResponseWriter, _ *http.Request) bool {
			if request == failingRequest {
				http.Error(w, "broken", http.StatusInternalServerError)
				return true
			}
			time.Sleep(100 * time.Millisecond)
			return false
		}}
		return "url: " + server.serve(t.T)
	}
	// Request 0 shows that the server is ready, and 1 to 3 are the probes.
	const never = -1
	return t.plan(faultPlan, serve(never), serve(4), anyHonestTime)
}

// trial is one experiment under faults.
type trial struct {
	*faultFleet
	candidate candidate
	id        string
	// follower is the command that waits for the verdict.
	follower *process

	strikesBefore, launchesBefore int
	// allowedLoss is how many attempts the faults so far may have cost.
	allowedLoss int
	// sawFailedTeardown is set once a report has shown one.
	sawFailedTeardown bool
}

func startTrial(f *faultFleet, candidate candidate) *trial {
	t := &trial{faultFleet: f, candidate: candidate, strikesBefore: len(f.strikes), launchesBefore: f.launches()}
	before, err := f.client.List(f.Context())
	Must(f, err)
	t.follower = t.start("submit", candidate.plan(t), "--json")
	Await(t, "the experiment is submitted", func() bool {
		if t.follower.hasEnded() {
			t.Fatal(t.follower.all())
		}
		all, err := f.client.List(f.Context())
		Must(t, err)
		if len(all) > len(before) {
			t.id = all[0].Id
		}
		return t.id != ""
	})
	Await(t, "the experiment has begun", func() bool {
		return t.follower.hasEnded() || slices.ContainsFunc(t.current().Attempts, func(a *pb.Attempt) bool {
			return a.Progress.GetFailedRows() > 0 || a.Cursor > 0 && !candidate.failsOnce
		})
	})
	t.removeIfThere(breakRouter)
	return t
}

// explainFailure is deferred around a trial.
func (t *trial) explainFailure() {
	if !t.Failed() {
		return
	}
	t.Logf("candidate: %s", t.candidate.name)
	for _, s := range t.strikes[max(0, t.strikesBefore-1):] {
		t.Logf("from %d to %d: %s", s.from.UnixMicro(), s.to.UnixMicro(), s.what)
	}
	for _, attempt := range t.current().Attempts {
		t.Log(attempt)
	}
}

func (t *trial) current() *pb.Status {
	status, err := t.client.Status(t.Context(), t.id)
	Must(t, err)
	return status
}

func (t *trial) state() pb.ExperimentState { return t.current().Experiment.State }

// resume returns how many attempts were withdrawn at most when the experiment stopped.
func (t *trial) resume() int {
	resumes := t.current().Experiment.Resumes
	t.follower = t.start("resume", t.id, "--json")
	Await(t, "it is resumed", func() bool { return t.current().Experiment.Resumes > resumes || t.follower.hasEnded() })
	return t.atOnce
}

// hasFinished resumes an experiment in which one block was unlucky too often.
func (t *trial) hasFinished() bool {
	if !t.follower.hasEnded() {
		return false
	}
	if t.follower.document().Finished() {
		return true
	}
	Says(t, t.follower.exits(5).all(), "without finishing")
	t.allowedLoss += t.resume()
	return false
}

func (t *trial) lookForFailedTeardown() {
	d, err := t.client.Analysis(t.Context(), t.id)
	Must(t, err)
	t.sawFailedTeardown = t.sawFailedTeardown || namesFailedTeardown(d)
}

func namesFailedTeardown(d *document.Document) bool {
	return slices.ContainsFunc(d.Findings, func(f document.Finding) bool { return f.Code == finding.TeardownFailed })
}

var exitCodes = map[document.Verdict]int{
	document.Pass: 0, document.Regress: 1, document.Inconclusive: 3, document.Invalid: 4,
}

// checkVerdict holds that no fault turns a bad arm into a pass, and that only a failed teardown costs a sound one its.
func (t *trial) checkVerdict(d *document.Document) {
	failedTeardowns := strings.Fields(t.read("failed-teardowns"))
	countedOne := slices.ContainsFunc(d.Provenance.Incarnations, func(launch *document.Launch) bool {
		return slices.Contains(failedTeardowns, launch.LaunchID)
	})
	if countedOne || t.sawFailedTeardown {
		Equal(t, "the failed teardown is named", namesFailedTeardown(d), true)
	}
	allowed := t.candidate.verdicts
	if namesFailedTeardown(d) && allowed[0] == document.Pass {
		AtLeast(t, "teardowns that failed", len(failedTeardowns), 1)
		allowed = []document.Verdict{document.Inconclusive}
	}
	if !slices.Contains(allowed, d.Verdict) {
		t.Errorf("candidate that is %s: got %s, want %v\n%v", t.candidate.name, d.Verdict, allowed, d.Reasons)
	}
	Equal(t, "recommended without a pass", d.RecommendCandidate && d.Verdict != document.Pass, false)
	t.follower.exits(exitCodes[d.Verdict])
}

// checkCost returns how many attempts were lost or withdrawn.
func (t *trial) checkCost() (wasted int) {
	attempts := t.current().Attempts
	for _, attempt := range attempts {
		if attempt.State == experiment.AttemptLost || attempt.State == experiment.AttemptCancelled {
			wasted++
		}
		explains := func(s strike) bool { return s.explainsLossOf(attempt) }
		if attempt.State == experiment.AttemptLost && !slices.ContainsFunc(t.strikes, explains) {
			t.Errorf("attempt %v was lost, though no fault struck its agents: %s", attempt.Key, attempt.Reason)
		}
	}
	if t.candidate.endsEarly {
		t.allowedLoss += withdrawnByTheEnd(attempts, t.atOnce)
	} else {
		t.checkExactlyOnce(t.id, faultRowsPerBlock)
	}
	AtMost(t, "attempts lost or withdrawn", wasted, t.allowedLoss)
	AtMost(t, "launches", t.launches()-t.launchesBefore, faultLaunchesPerBlock*(faultBlocks+wasted))
	return wasted
}

// explainsLossOf holds if the fault struck one of an attempt's agents while the attempt was open.
func (s strike) explainsLossOf(attempt *pb.Attempt) bool {
	struck := slices.Contains(s.losers, attempt.AgentName)
	for _, node := range attempt.Gang.GetNodes() {
		for _, member := range node.Members {
			struck = struck || slices.Contains(s.losers, member.Name)
		}
	}
	return struck && attempt.AssignedUnixUs <= s.to.UnixMicro() && attempt.ClosedUnixUs >= s.from.UnixMicro()
}

// checkNothingIsLeft also holds that the servers never found their GPUs in use.
func (t *trial) checkNothingIsLeft() {
	Await(t, "no process of a launch is left", func() bool {
		return !slices.ContainsFunc(t.running(""), partOfALaunch.MatchString)
	})
	Equal(t, "GPUs that two processes used at once", t.read("shared-gpus"), "")
}

var partOfALaunch = regexp.MustCompile(`^orchestrator-supervisor| sim |actor (on-gpus|follow|route)|--loop-ms`)

// withdrawnByTheEnd is how many attempts a crash may cut short. One in an attempt that was given up is heard of late,
// when its own agent may have another block too.
func withdrawnByTheEnd(attempts []*pb.Attempt, atOnce int) int {
	crashedUnheard := func(a *pb.Attempt) bool { return a.Failure != "" && a.State != experiment.AttemptFailed }
	if slices.ContainsFunc(attempts, crashedUnheard) {
		return atOnce
	}
	return atOnce - 1
}
