package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// scripted is a plan of one block whose servers run a shell script first. In it, $n counts the launches from 1.
func (r *rig) scripted(arms, script, more string) string {
	r.Helper()
	r.write("before.sh", "cd $ACTOR_DIR; echo $ARM >> launches; n=$(wc -l < launches)\n"+script+"\n")
	var listed []string
	for arm := range strings.FieldsSeq(arms) {
		listed = append(listed, fmt.Sprintf("{name: %[1]s, env: {ARM: %[1]s}}", arm))
	}
	return r.plan(`
arms: [%s]
server: {command: [sh, -c, '. $ACTOR_DIR/before.sh; exec %s']}
blocks: 1
lanes: [%s]
%s`, strings.Join(listed, ", "), sim, tiny, more)
}

func (r *rig) awaitFile(name string) {
	r.Helper()
	Await(r, name+" is written", func() bool { return r.read(name) != "" })
}

func TestAPauseOfTheAgentDoesNotExcuseALaterCrash(t *testing.T) {
	Slow(t)
	r := newRig(t)
	const script = `
[ $n != 1 ] || until [ -e go ]; do sleep 0.1; done
[ $n != 4 ] || kill -SEGV $$`
	submit := r.start("submit", "--json", r.scripted("a b", script, ""))
	r.awaitFile("launches")
	agent := r.localAgents()[0]
	Must(t, syscall.Kill(agent, syscall.SIGSTOP))
	time.Sleep(2500 * time.Millisecond)
	Must(t, syscall.Kill(agent, syscall.SIGCONT))
	r.release()
	Says(t, submit.exits(4).document().Reasons, "segmentation fault")
	Equal(t, "launches", r.launches(), 4)
}

func TestACrashJustBeforeAnInterruptionCounts(t *testing.T) {
	f := newRig(t).fleet()
	f.join("job")
	id := f.detach(f.scripted("a", "[ $n != 1 ] || { echo $$ > pid; kill -SEGV $$; }", ""))
	f.awaitFile("pid")
	Await(t, "the server's supervisor has seen it crash", func() bool {
		_, err := os.Stat("/proc/" + strings.TrimSpace(f.read("pid")))
		return err != nil
	})
	f.agents["job"].signal(syscall.SIGTERM)
	f.agents["job"].exits(0)
	f.startAgent("next")
	Says(t, f.fails(4, "watch", id), "segmentation fault")
}

func TestAServerThatIsSignalledWithItsAgentHasNotFailed(t *testing.T) {
	f := newRig(t).fleet()
	f.join("job")
	id := f.detach(f.scripted("a", fmt.Sprintf("[ $n != 1 ] || kill %d $$", f.agents["job"].Process.Pid), ""))
	f.agents["job"].exits(0)
	f.startAgent("next")
	f.ok("watch", id)
}

func TestErrorsBeforeACancelAreKeptAndTheRequestThatItCutIsNot(t *testing.T) {
	r := newRig(t)
	// The first request is the probe.
	server := &stub{models: "m", fail: func(request int, w http.ResponseWriter, held *http.Request) bool {
		if request == 5 {
			r.write("holding", "yes")
			<-held.Context().Done()
		} else if request > 1 {
			http.Error(w, "broken", http.StatusInternalServerError)
		}
		return request > 1
	}}
	submit := r.start("submit", r.plan(`
arms: [{name: a, url: %s}]
lanes: [{%s, requests: 9}]`, server.serve(t), unwarmed))
	r.awaitFile("holding")
	submit.signal(syscall.SIGTERM)
	submit.awaitEnd()
	var errors []string
	for _, row := range r.rows("--all") {
		errors = append(errors, row.Error)
	}
	Equal(t, "rows", strings.Join(errors, ", "), "HTTP 500: broken, HTTP 500: broken, HTTP 500: broken")
}

func TestNoFileDescriptorsIsTheHostsFault(t *testing.T) {
	r := newRig(t)
	server := &stub{models: "m"}
	plan := r.plan(`
arms: [{name: a, url: %s}]
lanes: [{%s, concurrency: 400, requests: 400}]`, server.serve(t), unwarmed)
	limited := r.startProgram("sh", "-c", "ulimit -n 256; exec orchestrator submit "+plan)
	Says(t, limited.exits(5).all(), "ulimit -n", "resume")
	for _, attempt := range r.status("latest").Attempts {
		Equal(t, "failed rows", attempt.Progress.GetFailedRows(), 0)
	}
	r.ok("resume")
}

func TestADeletedAgentFolderIsTheHostsFault(t *testing.T) {
	r := newRig(t)
	plan := r.scripted("a b", "[ $n != 1 ] || { rm -r data/agents; exit 1; }", "")
	Says(t, r.fails(5, "submit", plan), "the agent's folder is gone", "keep other programs away", "resume")
	r.ok("resume")
}

func TestAFleetsAgentMakesItsDeletedFolderAgain(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	f.removeFolderOf("one")
	d := f.submit(0, f.scripted("a", "[ $n != 1 ] || { mv agent-one gone; exit 1; }", ""))
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 1)
	Says(t, f.status(d.ID).Attempts[0].Reason, "the agent's folder is gone")
}

func TestAnUnreadableGPUTakesItsAgentOutOfService(t *testing.T) {
	t.Parallel()
	for name, launch := range map[string]int{"in the first launch": 1, "in the last": 4} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.withGPUs()
			f := r.fleet()
			f.startAgent("node", "--gpus", "0")
			id := f.detach(f.scripted("a b", fmt.Sprintf("[ $n != %d ] || echo GPU-other > uuid", launch), ""))
			f.awaitAgent("node", "out of service")
			f.awaitPrinted(pb.AttemptState_ATTEMPT_STATE_LOST.String(), "status", id, "--json")
			Says(t, f.status(id).Attempts[0].Reason, "can no longer be read", "does not list GPU 0")
			Equal(t, "launches", f.launches(), launch)
			Must(t, os.Remove(f.path("uuid")))
			f.ok("agents", "restore", "node")
			f.ok("watch", id)
		})
	}
}

func TestAFailedTeardownAndADeadMetricsPageAreNamed(t *testing.T) {
	r := newRig(t)
	server := &stub{models: "m", metrics: func(requests int) (string, int) {
		if requests > 1 {
			return "worker gone", http.StatusBadGateway
		}
		return "done_total 1", http.StatusOK
	}}
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %s, metrics: [/first, /second], teardown: [sh, -c, exit 1]}]
lanes: [{%s, requests: 2}]`, server.serve(t), unwarmed))
	Says(t, d.Warnings, "the teardown of arm a exited with status 1")
	r.ok("export", "--format", "bundle", "--out", "bundle.zip")
	Says(t, r.unzipped("bundle.zip"), "counters_vanished", "/second answered HTTP 502: worker gone")
}

// unzipped joins the files of an archive.
func (r *rig) unzipped(name string) string {
	r.Helper()
	archive, err := zip.OpenReader(r.path(name))
	Must(r, err)
	defer archive.Close()
	var all strings.Builder
	for _, file := range archive.File {
		if file.FileInfo().IsDir() {
			continue
		}
		content, err := fs.ReadFile(archive, file.Name)
		Must(r, err)
		all.Write(content)
	}
	return all.String()
}

func TestAFailedCandidateIsDroppedAndTheOthersGoOn(t *testing.T) {
	r := newRig(t)
	plan := r.scripted("a b c", "[ $ARM != b ] || kill -SEGV $$", "on_arm_failure: drop")
	r.fails(4, "submit", plan)
	attempt := r.status("latest").Attempts[0]
	Equal(t, "state", attempt.State, pb.AttemptState_ATTEMPT_STATE_COMPLETE)
	Equal(t, "dropped arms", fmt.Sprint(attempt.DroppedArms), "[1]")
	for arm, launches := range map[string]int{"a": 2, "b": 1, "c": 2} {
		Equal(t, "launches of "+arm, strings.Count(r.read("launches"), arm), launches)
	}
}

func TestArmsThatListTheSameModelsGetTheBaselines(t *testing.T) {
	Slow(t)
	r := newRig(t)
	firstArms := map[string]bool{}
	for seed := 1; len(firstArms) < 2; seed++ {
		baseline := &stub{models: "x y"}
		candidate := &stub{models: "y x"}
		r.ok("submit", r.plan(`
seed: %d
canary: false
arms: [{name: a, url: %s}, {name: b, url: %s}]
blocks: 1
lanes: [{%s, requests: 1}]`, seed, baseline.serve(t), candidate.serve(t), unwarmed))
		firstArms[r.rows()[0].Arm] = true
		Equal(t, "models asked of the baseline", fmt.Sprint(baseline.modelsAsked()), "[x x x x]")
		Equal(t, "models asked of the candidate", fmt.Sprint(candidate.modelsAsked()), "[x x x x]")
		if seed == 10 {
			t.Fatalf("only %v ever went first", firstArms)
		}
	}
}
