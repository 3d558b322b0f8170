package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// scripted is a plan with no seed, whose server is a script that travels with it and reads two files that do not.
const scripted = `
version: 1
vars: {word: first}
files: [bin/serve.sh]
arms: [{name: a, command: [sh, bin/serve.sh, "${word}", "${orchestrator}", "${port}"]}]
blocks: 1
lanes: [{name: l, workload: {use: dataset, with: {path: prompts.jsonl}}, request: {max_tokens: 2}, requests: 1}]
`

func TestARerunOutlivesItsPlanAndFiles(t *testing.T) {
	r := newRig(t)
	Must(t, os.MkdirAll(r.path("work/bin"), 0o755))
	r.write("work/bin/serve.sh", `echo "stored $1 $(cat bin/beside ../above)"; exec "$2" sim --seed 1 --port $3`)
	r.write("work/bin/beside", "be")
	r.write("above", "low")
	const prompts = `{"prompt": "hello"}` + "\n"
	r.write("work/prompts.jsonl", prompts)
	first := r.submit(0, r.write("work/plan.yaml", scripted), "--set", "word=second", "--label", "pr=7", "--out", "out")

	script := r.read("work/bin/serve.sh")
	r.write("work/bin/serve.sh", "exit 1")
	Must(t, os.Remove(r.path("work/plan.yaml")))
	Must(t, os.Remove(r.path("work/prompts.jsonl")))
	again := r.document(0, "rerun", first.ID)
	Says(t, r.ok("logs", again.ID), "stored second below")
	Equal(t, "plan", again.Provenance.PlanSHA256, first.Provenance.PlanSHA256)
	Equal(t, "seed", again.Provenance.Seed, first.Provenance.Seed)
	Equal(t, "label", again.Labels["pr"], "7")
	Equal(t, "what it reruns", again.Provenance.RerunOf, first.ID)
	Says(t, r.fails(2, "rerun", "latest", "--set", "ward=x"), `did you mean "word"`)
	Says(t, r.fails(2, "rerun", "work/bin/serve.sh"), "is not a bundle")
	Says(t, r.fails(2, "rerun", "out"), "out/bundle.zip")

	// Another data folder has only what the bundle holds.
	elsewhere := []string{"rerun", "out/bundle.zip", "--data", "elsewhere", "--set", "word=third", "--seed", "5"}
	Says(t, r.fails(2, elsewhere...), "bin/serve.sh has changed", "the file prompts.jsonl (20 bytes")
	r.write("work/bin/serve.sh", script)
	r.write("prompts.jsonl", prompts)
	changed := r.document(0, elsewhere...)
	Says(t, r.ok("logs", "--data", "elsewhere"), "stored third")
	Equal(t, "new seed", changed.Provenance.Seed, 5)
	Equal(t, "labels of other values", len(changed.Labels), 0)
}

func TestARerunNeitherMixesInNewFilesNorChangesTheStoredOnes(t *testing.T) {
	Slow(t)
	r := newRig(t)
	// Like Python, it looks for what it imports beside its real self.
	r.write("serve.sh", `#!/bin/sh
echo "saw $(cat "$(dirname "$(readlink -f "$0")")/imported")"
echo more >> imported
exec "$1" sim --seed 1 --port $2`)
	Must(t, os.Chmod(r.path("serve.sh"), 0o755))
	r.write("imported", "old\n")
	r.write("absolute", "old")
	r.submit(0, r.plan(`
files: [serve.sh, imported, %[1]q]
arms: [{name: a, command: [./serve.sh, "${orchestrator}", "${port}", %[1]q]}]
lanes: [%[2]s]`, r.path("absolute"), shortLane))
	for range 2 {
		r.write("imported", "new\n")
		r.ok("rerun", "latest")
		Says(t, r.ok("logs"), "saw old")
		Omits(t, r.ok("logs"), "more")
	}
	r.write("absolute", "new")
	Says(t, r.fails(2, "rerun", "latest"), "absolute, which a command names by that path")
}

func TestARerunAsksForMaskedCredentials(t *testing.T) {
	Slow(t)
	const key = "sk-madeUpForThisTest0123456789"
	r := newRig(t)
	// The server starts only if it is given the key itself.
	r.write("serve.sh", `test "$KEY" = `+key+` && exec "$1" sim --seed 1 --port $2`)
	plan := "vars: {api_key: " + key + "}\nblocks: 1\nlanes: [" + tiny + `]
arms: [{name: a, command: 'sh serve.sh ${orchestrator} ${port}', env: {KEY: "${api_key}"}%s}]`
	id := r.submit(0, r.plan(plan, ""), "--out", "out").ID
	r.ok("rerun", id)
	Says(t, r.fails(2, "rerun", "out/bundle.zip"), "the credential api_key: set the environment variable")
	r.ok("rerun", "out/bundle.zip", "--set", "api_key="+key)

	// No agent fills in a secret in a request's body.
	r.submit(0, r.plan(plan, `, request: {token: "${api_key}"}`), "--out", "body")
	r.setenv("api_key", key)
	r.ok("rerun", "out/bundle.zip", "--out", "out")
	Says(t, r.fails(2, "rerun", "body/bundle.zip"), "lacks the credential api_key", "--set")
}

func TestStatesPrioritiesAndForgettingInAFleet(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	quick := f.plan("arms: [{name: a, url: %s}]\nlanes: [%s]", f.simulator(), tiny)
	low := f.detach(quick, "--priority", "low")
	normal := f.detach(quick)
	high := strings.TrimSpace(f.ok("rerun", normal, "--priority", "high", "--detach"))
	Says(t, f.ok("list", "--state", "waiting"), low+" waiting", "(rerun of "+normal+") (high priority)")
	Says(t, f.fails(2, "list", "--state", "wating"), "agent disconnected")
	f.startAgent("one")
	var order []string
	for _, attempt := range f.attemptsInOrder(low, normal, high) {
		order = append(order, attempt.Key.Experiment)
	}
	Equal(t, "order", strings.Join(order, " "), high+" "+normal+" "+low)

	var listed struct {
		PlainState  string    `json:"plain_state"`
		SubmittedAt time.Time `json:"submitted_at"`
		EndedAt     time.Time `json:"ended_at"`
	}
	Must(t, json.Unmarshal([]byte(f.ok("list", "--json", "--limit", "1")), &listed))
	Equal(t, "state", listed.PlainState, "finished")
	Equal(t, "submitted", listed.SubmittedAt.Unix(), f.status(high).Experiment.SubmittedUnixUs/1e6)
	Equal(t, "it ended before it began", listed.EndedAt.Before(listed.SubmittedAt), false)

	id := f.detach(f.plan(gated, 1))
	f.awaitStatus(id, "s left")
	Says(t, f.fails(2, "agents", "forget", "one"), "is connected")
	f.agents["one"].kill()
	f.awaitStatus(id, "agent disconnected")
	Omits(t, f.ok("status", id), " left")
	Says(t, f.fails(2, "agents", "forget", "one"), "may still be running block 1")
	f.ok("cancel", id)
	f.awaitPrinted(`one +disconnected +0 +\S+ +\S+\s*$`, "agents")
	f.ok("agents", "forget", "one")
	Omits(t, f.ok("agents"), "one")
}

func TestAStudyIsRerunWithItsPriority(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	first := strings.TrimSpace(f.ok("tune", f.plan(gated, 0), "--detach"))
	Says(t, f.ok("list", "--state", "waiting"), first)
	f.ok("cancel", first)
	again := strings.TrimSpace(f.ok("rerun", first, "--priority", "low", "--detach"))
	f.startAgent("one")
	f.awaitLaunches(1)
	status := &pb.StudyStatus{}
	Must(t, protojson.Unmarshal([]byte(f.ok("status", again, "--json")), status))
	Equal(t, "state", status.Study.PlainState, "running")
	Equal(t, "what it reruns", status.Study.RerunOf, first)
	Equal(t, "a step's priority", status.Steps[0].Experiment.Priority, "low")
	f.ok("cancel", again)
	f.awaitTeardowns()
}
