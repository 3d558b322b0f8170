package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func (f *fleet) token(name, role string) string {
	f.Helper()
	return f.write(name+".token", f.ok("token", "create", name, "--role", role))
}

// get asks the controller for a page, with the token in a file if one is named.
func (f *fleet) get(path, tokenFile string) (status int, body string) {
	f.Helper()
	admin, err := connect.ReadToken(f.path("controller/admin.token"))
	Must(f, err)
	request, err := http.NewRequest(http.MethodGet, "https://"+f.relay.Addr().String()+path, nil)
	Must(f, err)
	if tokenFile != "" {
		request.SetBasicAuth("", strings.TrimSpace(f.read(tokenFile)))
	}
	response, err := (&http.Transport{TLSClientConfig: admin.TLS("127.0.0.1"), DisableKeepAlives: true}).RoundTrip(request)
	Must(f, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(f, err)
	return response.StatusCode, string(content)
}

func TestTokensAreNamedRecordedAndRevocable(t *testing.T) {
	f := newRig(t).fleet()
	ci, other, viewer := f.token("ci", "submit"), f.token("other", "submit"), f.token("viewer", "view")
	Says(t, f.fails(5, "submit", f.plan(oneArm), "--token-file", viewer), "role")
	id := f.detach("plan.yaml", "--token-file", ci)
	Equal(t, "submitter", f.status(id).Experiment.Submitter, "ci")
	Says(t, f.fails(5, "cancel", id, "--token-file", other), "is ci's")
	watch := f.start("watch", id, "--token-file", viewer)
	Await(t, "the watch is open", func() bool { return strings.Contains(watch.all(), "running") })
	f.ok("token", "revoke", "viewer")
	Says(t, watch.exits(5).all(), "revoked")
	Says(t, f.ok("token", "list"), "revoked")
	token, err := connect.ReadToken(f.path(ci))
	Must(t, err)
	Equal(t, "the database holds the token", strings.Contains(f.read("controller/orchestrator.db"), token.Secret), false)
}

func TestPagesAndMetricsNeedAViewer(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	f.submit(0, f.plan(oneArm))
	viewer := f.token("viewer", "view")
	for _, path := range []string{"/", "/metrics", "/experiments/latest", "/experiments/latest/report", "/experiments/latest/logs/1/1-a"} {
		for token, admitted := range map[string]bool{"": false, "controller/agent.token": false, viewer: true} {
			status, _ := f.get(path, token)
			Equal(t, path+" with "+token, status == http.StatusOK, admitted)
		}
	}
	_, metrics := f.get("/metrics", viewer)
	Says(t, metrics, "orchestrator_rows_stored_total 3", `orchestrator_experiments{state="finished"} 1`)
	status, _ := f.get("/experiments/latest/logs/1/..%2F..%2F..%2Fadmin.token", viewer)
	Equal(t, "a log outside the experiment", status, http.StatusNotFound)
	status, _ = f.get("/healthz", "")
	Equal(t, "health with no token", status, http.StatusOK)
}

func TestATokenWorksOnlyWithItsOwnController(t *testing.T) {
	f := newRig(t).fleet()
	f.killController()
	Must(t, os.Rename(f.path("controller"), f.path("first")))
	f.startController()
	Says(t, f.fails(5, "list"), "certificate")
}

func TestASuppliedCertificateIsServed(t *testing.T) {
	r, source := newRig(t), httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	r.write("own.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
	r.write("own.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	f := r.fleet("--tls-cert", "own.pem", "--tls-key", "own.key")
	f.join("one")
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	conn, err := tls.Dial("tcp", f.relay.Addr().String(), &tls.Config{RootCAs: roots})
	Must(t, err)
	Must(t, conn.Close())
}

func TestSecretsAndTokensGoNoFurtherThanTheyMust(t *testing.T) {
	const key, unlisted = "sk-quite-secret-key", "sk-not-handed-out"
	f := newRig(t).fleet()
	f.env = append(f.env, "KEY="+key, "UNLISTED="+unlisted)
	f.startAgent("one", "--secret", "KEY")
	const plan = `arms: [{name: a, api_key: "${secret:%s}", command: [sh, -c, 'echo key ${secret:%[1]s}; env | grep -v ^UNLISTED; exec %s --api-key ${secret:%[1]s} --answer ${secret:%[1]s}']}]
lanes: [{name: l, workload: {use: corpus}, requests: 1}]`
	d := f.submit(0, f.plan(plan, "KEY", sim), "--out", "out")
	Says(t, d.Provenance.Incarnations[0].Command, "--api-key ${secret:KEY}")
	shown := f.ok("logs") + f.ok("export") + f.fails(4, "submit", f.plan(pluginPlan, "[actor, environment]"))
	Says(t, shown, "ACTOR_DIR")
	Omits(t, shown, key, "orc1.")
	Says(t, f.fails(4, "submit", f.plan(plan, "UNLISTED", sim)), "--secret UNLISTED")
	Must(t, filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		Equal(t, path+" holds the secret", strings.Contains(string(content), key), false)
		return nil
	}))
	Omits(t, f.agents["one"].all()+f.controller.all(), key)
}

func TestAnEmbeddedRunIsPrivate(t *testing.T) {
	r := newRig(t)
	Says(t, r.fails(2, "submit", r.plan(`arms: [{name: a, command: "x ${secret:ABSENT}"}]`+"\nlanes: [%s]", tiny)), "ABSENT is not set")
	Must(t, os.Mkdir(r.path("data"), 0o755))
	r.start("submit", r.plan(gated, 0))
	r.awaitLaunches(1)
	socket, err := connect.Socket(r.path("data"))
	Must(t, err)
	for _, path := range []string{filepath.Dir(socket), r.path("data/orchestrator.db"), r.path("data/agents")} {
		info, err := os.Stat(path)
		Must(t, err)
		Equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0)
	}
}
