package clusters

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const (
	script = "deploy/slurm/agent.sbatch"
	// asAgent goes before a command that starts agents, which get neither root nor the administrator's token.
	asAgent = "ORCHESTRATOR_TOKEN=$HOME/agent.token setpriv --reuid nobody --regid nogroup --clear-groups "
	// listFolders prints what is in each node's own $TMPDIR.
	listFolders = "find /run/nodes/*/tmp -mindepth 1 -maxdepth 1 -printf '%f\\n'"
)

func TestSlurm(t *testing.T) {
	cluster{folder: "slurm"}.run(t, func(u user) {
		defer u.logIfFailed("squeue; tail -n 20 slurm-*.out || true")
		u.startController()
		u.step("one sbatch runs an arm on three nodes", runsAWholeExperiment)
		u.step("such a job ends with its plan's fault", endsWithThePlansFault)
		u.step("such a job keeps its rows when it is ended", keepsRowsWhenEnded)
		u.step("the manual's commands work", followsTheSlurmManual)
		u.step("a regression is found", findsARegression)
		u.step("a plan for one GPU is told of agents with two", statusNamesTheGPUCount)
		for _, command := range []string{"sbatch -N2 ", "srun -N1 sbatch -N2 ", "salloc -N2 ", "srun -N2 "} {
			u.step(command+"starts an agent on each node", func(u user) { startsAnAgentOnEachNode(u, command+script) })
		}
		u.step("the warning of the time limit hands blocks back", warningHandsBack)
		u.step("a later job removes the folder of a killed one", removesLeftFolders)
		u.step("a job outlasts one of its nodes", outlastsANode)
	})
}

func (u user) startController() {
	u.Helper()
	// The stand-in derives its GPUs' UUIDs from ACTOR_DIR, and each node must have its own.
	u.write("../bin/nvidia-smi", "#!/bin/bash\nACTOR_DIR=$HOME/$(hostname) exec -a nvidia-smi actor \"$@\"\n")
	u.Setenv("TMPDIR", "/var/tmp")
	u.Setenv("ORCHESTRATOR_CONTROLLER", "bench:7700")
	u.Setenv("ORCHESTRATOR_TOKEN", u.path("controller/admin.token"))
	u.start("orchestrator controller --listen :7700 --data controller")
	u.await("orchestrator list && cp controller/agent.token ~", "")
	u.run("chown nobody ~ ~/agent.token ~/clone && chmod o+x ~/..")
}

// cancelJobs waits until all have ended, and checks that they left nothing on the nodes.
func (u user) cancelJobs() {
	u.Helper()
	u.run("scancel --user nobody")
	u.await("squeue --noheader", "^$")
	u.await(listFolders, "^$")
}

func followsTheSlurmManual(u user) {
	u.write("manual.sh", strings.Join(u.documented("Slurm"), ""))
	u.run(asAgent + "sh -e manual.sh")
	// The array takes four of the six GPUs, so the job that wants two nodes whole may have to wait for it.
	u.await("orchestrator agents", `(?s)(slurm-\d+-n\d +idle +1 .*){4}|(slurm-\d+-n\d +idle +2 .*){2}`)
}

func statusNamesTheGPUCount(u user) {
	u.run("scancel $(squeue --noheader --format '%F %D' | awk '$2 == 1 {print $1}')")
	u.await("orchestrator agents", `(?s)(slurm-\d+-n\d +idle +2 .*){2}`)
	u.awaitAgents(2, "idle")
	const arm = "arms: [{name: a, command: '${orchestrator} sim --seed 1 --port ${port}'}]\nblocks: 1\n"
	id := u.submit(planStart + arm + "placement: {gpus: 1}")
	u.await("orchestrator status "+id, `owns\s+2\s+GPUs`)
	Says(u, u.run("orchestrator status "+id), "no connected agent matches", "move gpus: 1 from placement to server")
	u.run("orchestrator cancel " + id)
	u.run("orchestrator watch " + u.submit(planStart+arm+"server: {gpus: 1}"))
	u.cancelJobs()
}

// occupy starts two agents, and returns once both are in a launch of an experiment.
func (u user) occupy(command string) (id string, agents []string) {
	u.Helper()
	u.start(asAgent + command)
	id = u.submit(endlessPlan)
	u.Cleanup(func() { u.run("orchestrator cancel " + id) })
	u.await("orchestrator status "+id, `(?s)(slurm-\S+ +running .*){2}`)
	return id, u.awaitAgents(2, "busy")
}

func startsAnAgentOnEachNode(u user, command string) {
	id, agents := u.occupy(command)
	for _, node := range strings.Fields(u.run(`scontrol show hostnames $(squeue --noheader --format %N)`)) {
		Says(u, agents, "-"+node)
		Equal(u, "folders on "+node, u.run("ls /run/nodes/"+node+"/tmp | wc -l"), "1")
	}
	u.cancelJobs()
	for _, agent := range agents {
		u.awaitHandedBack(id, agent)
	}
}

func warningHandsBack(u user) {
	id, agents := u.occupy("sbatch -N2 " + script)
	Says(u, u.run("scontrol show step"), "Nodes=2 CPUs=16 Tasks=2")
	// The warning is then due, and comes at Slurm's next check, within 30 s.
	job := u.run("squeue --noheader --format %A")
	u.run("scontrol update TimeLimit=2 JobId=" + job)
	for _, agent := range agents {
		u.awaitHandedBack(id, agent)
	}
	u.await("squeue --noheader", "^$")
	Says(u, u.run("scontrol show job "+job), "JobState=COMPLETED")
	Equal(u, "what is left on the nodes", u.run(listFolders), "")
}

func removesLeftFolders(u user) {
	live := u.run(asAgent + "sbatch --parsable --hold --wrap true")
	kept := fmt.Sprintf("orchestrator-slurm.%s.abcdef", live)
	u.run("cd /run/nodes/n1/tmp; install -d -o nobody orchestrator-slurm.9999.abcdef " + kept)
	u.run(asAgent + "srun --nodelist n1 " + script + " --exit-when-idle 1ms")
	Equal(u, "what is left on the nodes", u.run(listFolders), kept)
	u.run("rmdir /run/nodes/n1/tmp/" + kept)
	u.cancelJobs()
}

func outlastsANode(u user) {
	id, agents := u.occupy("sbatch --nodelist n1,n2 -N2 " + script)
	u.run(`
		kill -KILL "$(cat /run/nodes/n2/pid)"
		scontrol update nodename=n2 state=down reason=power`)
	u.await("squeue --noheader --format '%T %N'", "^RUNNING n1\n$")
	u.await("orchestrator status "+id, agents[0]+" +running")
	u.run("scancel --user nobody")
	u.awaitHandedBack(id, agents[0])
}
