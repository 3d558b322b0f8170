package clusters

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"regexp"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// spanningPlan's model runs on three hosts. Rank 0 serves only once it has reached both the others, so a verdict shows
// that the addresses were right.
const spanningPlan = planStart + `
arms:
  - name: a
    roles:
      model:
        nodes: 3
        serves: true
        command: [sh, '${files}/leader.sh', '${orchestrator}', '${host}', '${port}', '${each model.ranks {url}}']
        follower_command:
          - sh
          - -c
          - echo rank ${rank} at ${host}; exec ${orchestrator} sim --seed 1 --host ${host} --port ${port}
files: [leader.sh]
blocks: 1
`

const leaderScript = `
program=$1 host=$2 port=$3
shift 4
echo "rank 0 at $host"
for url in "$@"; do
  echo "waiting for $url"
  until wget -q -O /dev/null "$url/health"; do sleep 0.2; done
done
exec "$program" sim --seed 1 --host "$host" --port "$port"
`

// checkSpan checks that the bundle in a folder of results has a log of each rank, from three addresses.
func (u user) checkSpan(results string) {
	u.Helper()
	bundle, err := zip.OpenReader(u.path(results + "/bundle.zip"))
	Must(u, err)
	defer bundle.Close()
	addresses := map[string]bool{}
	for rank, name := range []string{"0", "0.1", "0.2"} {
		log, err := fs.ReadFile(bundle, "logs/1-1/1-a/model/"+name+".log")
		Must(u, err)
		match := regexp.MustCompile(fmt.Sprintf(`rank %d at (\S+)`, rank)).FindSubmatch(log)
		if match == nil {
			u.Fatalf("the log of rank %d is %q", rank, log)
		}
		addresses[string(match[1])] = true
	}
	Equal(u, fmt.Sprint("distinct addresses among ", addresses), len(addresses), 3)
	u.run("orchestrator analyze " + results + "/bundle.zip")
}

func spansThreeHosts(u user) {
	u.write("leader.sh", leaderScript)
	u.run("orchestrator watch --out spanned " + u.submit(spanningPlan))
	u.checkSpan("spanned")
}

func TestHosts(t *testing.T) {
	cluster{folder: "hosts"}.run(t, func(u user) {
		defer u.logIfFailed("orchestrator status; tail -n 20 *.log || true")
		u.startController()
		for _, host := range []string{"n1", "n2", "n3"} {
			u.startAgentOn(host, "")
		}
		u.awaitAgents(3, "idle")
		u.step("an arm spans three hosts", spansThreeHosts)
		u.step("logs and status tell its processes apart", showsEachProcess)
		u.step("a rank that never joins is reported", rankNeverJoins)
		u.step("an address that is out of reach is reported", addressIsOutOfReach)
	})
}

func (u user) startAgentOn(host, flags string) {
	u.Helper()
	u.start(fmt.Sprintf(`echo $$ > %[1]s.pid
		exec nsenter --net=/run/netns/%[1]s orchestrator agent --token-file ~/agent.token \
			--name %[1]s --label host=%[1]s --data %[1]s --gpus none %[2]s > %[1]s.log 2>&1`, host, flags))
}

func showsEachProcess(u user) {
	Says(u, u.run("orchestrator agents"), "192.0.2.1", "192.0.2.2", "192.0.2.3")
	Says(u, u.run("orchestrator status"), "and 2 others", "leads and runs processes", "A: model/0.2", "192.0.2.3")
	Says(u, u.run("orchestrator logs latest 1-a/model"), "==> 1-a/model/0 ", "rank 0", "==> 1-a/model/0.2 ", "rank 2")
	one := u.run("orchestrator logs --times latest 1-a/model/0.1")
	Says(u, one, "rank 1")
	Omits(u, one, "rank 0", "rank 2", "--:--")
	Says(u, u.run("orchestrator logs latest 1-a/nothing 2>&1 || echo exited $?"), "1-a/model/0.1", "exited 2")
}

func rankNeverJoins(u user) {
	u.write("plan.yaml", spanningPlan+"server: {ready_timeout: 4s}\n")
	u.edit("plan.yaml", "echo rank ${rank} at ${host};", "test ${rank} = 1 || sleep 600;")
	said := u.run("orchestrator submit plan.yaml || echo exited $?")
	Says(u, said, "exited 4", "waiting for http://192.0.2.", "1-a/model/0")
}

func addressIsOutOfReach(u user) {
	u.run("kill $(cat n3.pid); while kill -0 $(cat n3.pid) 2> /dev/null; do sleep 0.1; done")
	// The host has this address, and the others have no route to it.
	u.run("ip -netns n3 address add 198.51.100.3/32 dev lo")
	u.startAgentOn("n3", "--address 198.51.100.3")
	u.await("orchestrator agents", `n3 +idle .*198\.51\.100\.3`)
	u.write("plan.yaml", spanningPlan)
	said := u.run("orchestrator submit plan.yaml 2>&1 || echo exited $?")
	Says(u, said, "exited 5", "198.51.100.3", "--address")
	Equal(u, "what was logged", u.run("orchestrator logs latest"), "")
}
