package clusters

import (
	"strings"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const experimentScript = "deploy/slurm/experiment.sbatch"

// awaitExit waits for a job's end, checks that it left nothing on the nodes, and returns its output.
func (u user) awaitExit(job, code string) string {
	u.Helper()
	u.await("squeue --noheader", "^$")
	output := u.read("slurm-" + job + ".out")
	Says(u, u.run("scontrol show job "+job)+"\n"+output, " ExitCode="+code+":0")
	Equal(u, "what is left on the nodes", u.run(listFolders), "")
	Equal(u, "the job's processes", u.run("ps --user nobody --format args= || true"), "")
	return output
}

// startJob returns the job's id.
func (u user) startJob(flags, plan, submitFlags string) string {
	u.Helper()
	u.write("plan.yaml", plan)
	return u.run(asAgent + "sbatch --parsable " + flags + " " + experimentScript + " plan.yaml " + submitFlags)
}

func runsAWholeExperiment(u user) {
	u.write("leader.sh", leaderScript)
	// Each process takes both of its node's agents.
	u.write("plan.yaml", strings.Replace(spanningPlan, "nodes: 3", "nodes: 3\n        gpus: 2", 1))
	u.write("manual.sh", strings.Join(u.documented("One experiment as a Slurm job"), ""))
	job := strings.TrimPrefix(u.run(asAgent+"sh -e manual.sh"), "Submitted batch job ")
	u.awaitExit(job, "0")
	u.checkSpan("results-" + job)
	Says(u, u.read("results-"+job+"/report.md"), "Cost (means)", "per GPU")
}

func endsWithThePlansFault(u user) {
	// The first has a verdict, and the second asks for more nodes than it has.
	const broken = planStart + "arms: [{name: a, command: [sh, -c, 'echo no ${port}; exit 1']}]\nblocks: 1"
	u.write("broken.yaml", broken)
	invalid := u.run(asAgent + "sbatch --parsable " + experimentScript + " broken.yaml --out 'my results'")
	tooSmall := u.startJob("--nodes=2", spanningPlan, "")
	u.awaitExit(invalid, "4")
	Says(u, u.read("my results/report.txt"), "invalid")
	Says(u, u.awaitExit(tooSmall, "5"), "no connected agent can go on")
}

func keepsRowsWhenEnded(u user) {
	const slowPlan = planStart + `
arms: [{name: a, command: '${orchestrator} sim --seed 1 --port ${port} --ttft 300ms', teardown: [sleep, "1"]}]
blocks: 200`
	// The second is the warning of the time limit, which Slurm itself would send up to 30 s late.
	for _, ending := range []string{"scancel ", "scancel --batch --signal=TERM "} {
		// An earlier job's bundle must not pass for this one's.
		u.run(asAgent + "sh -c 'mkdir -p ended; echo old | tee ended/bundle.zip ended/report.txt'")
		job := u.startJob("--nodes=2", slowPlan, "--out=ended")
		u.await("cat slurm-"+job+".out", `[1-9]\d* of 200 blocks complete`)
		u.run(ending + job)
		u.awaitExit(job, "5")
		Says(u, u.read("ended/report.txt"), "cancelled")
		Says(u, u.run("orchestrator analyze --verbose ended/bundle.zip || true"), "p99 TTFT")
	}
}
