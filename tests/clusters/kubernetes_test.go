package clusters

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const service = "orchestrator.default.svc.cluster.local"

func TestKubernetes(t *testing.T) {
	cluster{folder: "kubernetes", needsCgroups: true}.run(t, func(u user) {
		defer u.logIfFailed("kubectl get pods; kubectl events --types Warning")
		u.step("the manual's commands work", followsTheKubernetesManual)
		u.step("the certificate names the Service", certificateNamesTheService)
		// Unlike a forwarded port, this outlasts the controller's pod.
		u.Setenv("ORCHESTRATOR_CONTROLLER", service+":7700")
		u.Setenv("ORCHESTRATOR_TOKEN", u.path("admin.token"))
		u.step("a regression is found", findsARegression)
		u.step("a plan is not root and finds no token", plansFindNoToken)
		u.step("an update rolls while every GPU is taken", updateRolls)
		u.step("a deleted pod waits for the controller", deletedPodWaits)
		u.step("an arm spans three pods", spansThreePods)
	})
}

// standIn supplies what the machine lacks: the engine's image, GPUs, and room for the pods.
func (u user) standIn() {
	u.Helper()
	u.run(`
		docker tag busybox:stable localhost/engine:1
		docker push localhost/engine:1
		sed -i 's|image: vllm/.*|image: localhost/engine:1|' deploy/kubernetes/agents.yaml
		kubectl patch node node --subresource status --type json \
			--patch '[{"op": "add", "path": "/status/capacity/nvidia.com~1gpu", "value": "2"}]'`)
	u.edit("deploy/kubernetes/agents.yaml", "replicas: 4", "replicas: 2")
	u.edit("deploy/kubernetes/agents.yaml", "cpu: 8, memory: 48Gi", "cpu: 200m, memory: 200Mi")
}

func followsTheKubernetesManual(u user) {
	u.standIn()
	u.run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
	blocks := u.documented("Kubernetes")
	if len(blocks) != 3 {
		u.Fatalf("the section has %d blocks of commands, and this test knows 3", len(blocks))
	}
	u.run(blocks[0])
	u.start(blocks[1])
	u.await("ss -ltn", `127\.0\.0\.1:7700`)
	u.run(blocks[2])
	u.await("kubectl exec orchestrator-0 -- orchestrator agents", `(?s)(agent-\S+ +idle .*){2}`)
	u.run("kubectl exec orchestrator-0 -- orchestrator list")
}

func certificateNamesTheService(u user) {
	authority, err := os.ReadFile(u.path("ca.pem"))
	Must(u, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	for _, name := range []string{"orchestrator", "orchestrator.default", "orchestrator.default.svc", service} {
		conn, err := tls.Dial("tcp", service+":7700", &tls.Config{RootCAs: roots, ServerName: name})
		Must(u, err)
		Must(u, conn.Close())
	}
}

// tokenSearch reports on every place in a pod from which a command could take the token.
const tokenSearch = `
echo "user $(id -u)"
files=$(find / -maxdepth 1 -mindepth 1 ! -name proc ! -name sys ! -name dev ! -name orchestrator)
echo "tokens $(grep -rlsE 'orc1\.[0-9a-f]{64}' $files /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l)"
(: < /proc/1/mem) 2>/dev/null || echo "memory closed"
rm /orchestrator/orchestrator 2>/dev/null || echo "binary closed"
touch ~/written && echo "home open"
`

func plansFindNoToken(u user) {
	u.write("search.sh", tokenSearch)
	id := u.submit(planStart + `
arms: [{name: a, command: [sh, -c, 'sh ${files}/search.sh; exec ${orchestrator} sim --seed 1 --port ${port}']}]
files: [search.sh]
blocks: 1`)
	u.run("orchestrator watch " + id)
	Says(u, u.run("orchestrator logs "+id), "user 65532", "tokens 0", "memory closed", "binary closed", "home open")

	// An administrator's command is given the variable, which shows that the search can find a token.
	found := u.run("kubectl exec -i deployment/orchestrator-agent -c agent -- sh < search.sh")
	Says(u, found, "tokens")
	Omits(u, found, "tokens 0")
}

func updateRolls(u user) {
	before := u.awaitAgents(2, "idle")
	u.run(`
		kubectl rollout restart deployment/orchestrator-agent
		kubectl rollout status deployment/orchestrator-agent --timeout 3m`)
	u.awaitAgents(2, "disconnected")
	Omits(u, u.awaitAgents(2, "idle"), before...)
}

func deletedPodWaits(u user) {
	id := u.submit(endlessPlan)
	pod := u.awaitAgents(2, "busy")[0]
	u.await("kubectl logs -c agent "+pod, "launching")
	u.run(`
		kubectl scale statefulset/orchestrator --replicas 0
		kubectl wait --for delete pod/orchestrator-0 --timeout 3m
		kubectl delete --wait=false pod/` + pod)
	u.await("kubectl logs -c agent "+pod, `waiting for the controller to take the last records.*`+id)
	// An agent that had no grace period would be gone after 10 s.
	time.Sleep(11 * time.Second)
	u.run("kubectl scale statefulset/orchestrator --replicas 1")
	u.awaitHandedBack(id, pod)
	u.run("kubectl wait --for delete --timeout 1m pod/" + pod)
}

// spansThreePods makes each pod a host, since the cluster has one node.
func spansThreePods(u user) {
	u.run(`
		orchestrator cancel latest
		kubectl patch node node --subresource status --type json \
			--patch '[{"op": "add", "path": "/status/capacity/nvidia.com~1gpu", "value": "3"}]'
		kubectl get deployment/orchestrator-agent --output json |
			sed 's/host=$(NODE_NAME)/host=$(POD_NAME)/' > hosts.json
		kubectl replace --filename hosts.json
		kubectl scale deployment/orchestrator-agent --replicas 3`)
	u.await("orchestrator agents", `(?s)(idle [^\n]*host=orchestrator-agent.*){3}`)
	spansThreeHosts(u)
}
