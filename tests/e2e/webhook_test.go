package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

type hookCall struct {
	header http.Header
	body   []byte
	Type   string
	Text   string
	Data   struct{ ID, Study string }
}

// hookReceiver answers 503 until it is up.
type hookReceiver struct {
	up    atomic.Bool
	taken sync.Map
}

func (h *hookReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := hookCall{header: r.Header}
	call.body, _ = io.ReadAll(r.Body)
	if !h.up.Load() || json.Unmarshal(call.body, &call) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	h.taken.LoadOrStore(call.Type, call)
}

// await returns the first call of a type, and checks its signature.
func (h *hookReceiver) await(f *fleet, eventType string) (call hookCall) {
	f.Helper()
	Await(f, eventType, func() bool {
		stored, came := h.taken.Load(eventType)
		call, _ = stored.(hookCall)
		return came
	})
	secret := strings.TrimSpace(f.read("controller/webhook.secret"))
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	Must(f, err)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(call.header.Get("webhook-id") + "." + call.header.Get("webhook-timestamp") + "."))
	mac.Write(call.body)
	Equal(f, "signature", call.header.Get("webhook-signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	Omits(f, f.controller.all()+f.read("controller/orchestrator.db"), secret[len("whsec_"):], "hush-hush")
	return call
}

func TestAWebhookHearsOfVerdictsRegressionsAndAgents(t *testing.T) {
	Slow(t)
	receiver := &hookReceiver{}
	server := httptest.NewServer(receiver)
	defer server.Close()
	r := newRig(t)
	r.setenv("ORCHESTRATOR_WEBHOOK", server.URL+"/hush-hush")
	f := r.fleet()
	f.join("one")
	good, bad := r.simulator("--answer", "right"), r.simulator("--answer", "wrong")
	plan := r.plan("name: nightly\nvars: {url: x}\narms: [{name: a, url: '${url}'}]\n" + checkedLane)
	id := f.submit(0, plan, "--set", "url="+good).ID
	f.controller.awaitOutput("HTTP 503")
	Omits(t, f.controller.all(), "hush-hush")
	f.killController()
	receiver.up.Store(true)
	f.startController()
	finished := receiver.await(f, "experiment.finished")
	Equal(t, "the experiment", finished.Data.ID, id)
	Says(t, finished.Text, "nightly ("+id+"): finished. ")

	r.runNights(plan, "url", good, good, good, good, bad)
	study := r.study(1, "history", "nightly", "--confirm").ID
	confirmed := receiver.await(f, "regression.confirmed")
	Equal(t, "its study", confirmed.Data.Study, study)
	Says(t, confirmed.Text, "nightly: confirmed regression: pass_rate -100.0% in lane l", "night=5")

	// A short lease from the start could cost a block on a busy host.
	f.killController()
	f.agents["one"].kill()
	f.controllerFlags = []string{"--lease", "1s"}
	f.startController()
	Says(t, receiver.await(f, "agent.left_service").Text, "agent one left service: it was silent")
}
