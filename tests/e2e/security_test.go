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

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// get asks the controller for a page, with the token in a file if one is named.
func (f *fleet) get(path, tokenFile string) (status int, body string) {
	f.Helper()
	request, err := http.NewRequest(http.MethodGet, "https://"+f.fleetAddress+path, nil)
	Must(f, err)
	if tokenFile != "" {
		request.SetBasicAuth("", strings.TrimSpace(f.read(tokenFile)))
	}
	transport := &http.Transport{TLSClientConfig: f.target().Token.TLS("127.0.0.1"), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	Must(f, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(f, err)
	return response.StatusCode, string(content)
}

func TestTokensAreNamedRecordedAndRevocable(t *testing.T) {
	f := newRig(t).fleet()
	ci := f.token("ci", "submit")
	other := f.token("other", "submit")
	viewer := f.token("viewer", "view")
	plan := f.plan(oneArm)
	Says(t, f.fails(5, "submit", plan, "--token-file", viewer), "role")
	id := f.detach(plan, "--token-file", ci)
	Equal(t, "submitter", f.status(id).Experiment.Submitter, "ci")
	Says(t, f.fails(5, "cancel", id, "--token-file", other), "is ci's")

	watch := f.start("watch", id, "--token-file", viewer)
	watch.awaitOutput("blocks? complete")
	f.ok("token", "revoke", "viewer")
	Says(t, watch.exits(5).all(), "revoked")
	Says(t, f.ok("token", "list"), "revoked")

	token, err := connect.ReadToken(f.path(ci))
	Must(t, err)
	database := f.read("controller/orchestrator.db")
	Equal(t, "the database holds the token", strings.Contains(database, token.Secret), false)
}

func TestPagesAndMetricsNeedAViewer(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	f.submit(0, f.plan(oneArm))
	viewer := f.token("viewer", "view")
	const latest = "/experiments/latest"
	for _, path := range []string{"/", "/metrics", latest, latest + "/report", latest + "/logs/1/1-a"} {
		for token, admitted := range map[string]bool{"": false, agentToken: false, viewer: true} {
			status, _ := f.get(path, token)
			if (status == http.StatusOK) != admitted {
				t.Errorf("%s with the token %q: got status %d, want admitted to be %t", path, token, status, admitted)
			}
		}
	}
	_, metrics := f.get("/metrics", viewer)
	Says(t, metrics, "orchestrator_rows_stored_total 3", `orchestrator_experiments{state="finished"} 1`)
	status, _ := f.get(latest+"/logs/1/..%2F..%2F..%2Fadmin.token", viewer)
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
	r := newRig(t)
	// This server is here for its certificate, which names 127.0.0.1.
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	r.write("own.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
	r.write("own.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	f := r.fleet("--tls-cert", "own.pem", "--tls-key", "own.key")
	f.startAgent("one")
	f.awaitAgent("one", "idle")

	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	conn, err := tls.Dial("tcp", f.fleetAddress, &tls.Config{RootCAs: roots})
	Must(t, err)
	Must(t, conn.Close())
}

// secretPlan takes the name of a secret, which its server prints and gives as its answer.
const secretPlan = `
arms:
  - name: a
    api_key: "${secret:%[1]s}"
    command:
      - sh
      - -c
      - |
        echo key ${secret:%[1]s}
        env | grep -v ^UNLISTED
        exec ` + sim + ` --api-key ${secret:%[1]s} --answer ${secret:%[1]s}
lanes: [{name: l, workload: {use: corpus}, requests: 1}]`

func TestSecretsAndTokensGoNoFurtherThanTheyMust(t *testing.T) {
	const (
		key         = "sk-quite-secret-key"
		tokenPrefix = "orc1."
	)
	f := newRig(t).fleet()
	f.setenv("KEY", key)
	f.setenv("UNLISTED", "sk-not-handed-out")
	f.startAgent("one", "--secret", "KEY")
	d := f.submit(0, f.plan(secretPlan, "KEY"), "--out", "out")
	Says(t, d.Provenance.Incarnations[0].Command, "--api-key ${secret:KEY}")

	shown := f.ok("logs") + f.ok("export")
	shown += f.fails(4, "submit", f.plan(pluginPlan, f.simulator(), "[actor, environment]"))
	Says(t, shown, "ACTOR_DIR")
	Omits(t, shown, key, tokenPrefix)
	Says(t, f.fails(4, "submit", f.plan(secretPlan, "UNLISTED")), "--secret UNLISTED")
	Equal(t, "files that hold the secret", strings.Join(f.filesThatHold(key), ", "), "")
	Omits(t, f.agents["one"].all()+f.controller.all(), key)
}

func (r *rig) filesThatHold(text string) (names []string) {
	r.Helper()
	Must(r, fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		// An agent may remove a folder meanwhile.
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		if entry.Type().IsRegular() && strings.Contains(r.read(name), text) {
			names = append(names, name)
		}
		return nil
	}))
	return names
}

func TestAnEmbeddedRunIsPrivate(t *testing.T) {
	r := newRig(t)
	Says(t, r.fails(2, "submit", r.plan(secretPlan, "ABSENT")), "ABSENT is not set")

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
