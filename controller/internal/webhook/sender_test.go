package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// rig is a sender on a real store and a false clock, whose calls never reach a socket.
type rig struct {
	*testing.T
	data *store.Store
	// answer gives the status for a body, or 0 for no answer at all.
	answer func(body string) int
	mu     sync.Mutex
	// calls holds each body with when it came, as in "a at 3s".
	calls  []string
	ids    map[string]bool
	began  time.Time
	logged bytes.Buffer
	stop   func()
}

func withRig(t *testing.T, answer func(string) int, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		data, err := store.Open(t.TempDir())
		Must(t, err)
		defer data.Close()
		r := &rig{T: t, data: data, answer: answer, ids: map[string]bool{}, began: time.Now()}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *rig) start() {
	target, err := ParseURL("https://hush.invalid/hush?hush")
	Must(r, err)
	sender := NewSender(r.data, target, []byte("key"), slog.New(slog.NewTextHandler(&r.logged, nil)))
	sender.client.Transport = r
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { sender.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.calls = append(r.calls, fmt.Sprint(string(body), " at ", time.Since(r.began)))
	r.mu.Unlock()
	r.ids[request.Header.Get("Webhook-Id")] = true
	status := r.answer(string(body))
	if status == 0 {
		<-request.Context().Done()
		return nil, errors.New("no answer from " + request.URL.Host)
	}
	return &http.Response{StatusCode: status, Body: http.NoBody, Header: http.Header{"Location": {"/other"}}}, nil
}

// lastCall is for while more calls are to come.
func (r *rig) lastCall() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[len(r.calls)-1]
}

func (r *rig) announce(body string) {
	Must(r, r.data.Update(func(tx *store.Tx) error {
		tx.Announce([]byte(body))
		return nil
	}))
	synctest.Wait()
}

func (r *rig) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (r *rig) stored() int {
	events, err := r.data.Events()
	Must(r, err)
	return len(events)
}

func TestOnlyASuccessEndsTheRetries(t *testing.T) {
	statuses := []int{500, 307, 404, 0, 204}
	withRig(t, func(string) (status int) {
		status, statuses = statuses[0], statuses[1:]
		return status
	}, func(r *rig) {
		r.announce("a")
		r.pass(time.Hour)
		Equal(t, "calls", strings.Join(r.calls, ", "), "a at 0s, a at 1s, a at 3s, a at 7s, a at 30s")
		Equal(t, "ids", len(r.ids), 1)
		Equal(t, "events left", r.stored(), 0)
		Says(t, r.logged.String(), "HTTP 500", "redirects are not followed")
		Omits(t, r.logged.String(), "hush")
	})
}

func TestARefusedEventHoldsUpNoOtherAndIsGivenUp(t *testing.T) {
	withRig(t, func(body string) int { return map[string]int{"bad": 400, "good": 200}[body] }, func(r *rig) {
		r.announce("bad")
		r.pass(time.Minute)
		r.announce("good")
		Equal(t, "the last call", r.lastCall(), "good at 1m0s")
		r.pass(lifetime - time.Hour)
		Equal(t, "events left", r.stored(), 1)
		r.pass(2 * time.Hour)
		Equal(t, "events left at the end", r.stored(), 0)
		Says(t, r.logged.String(), "giving up")
	})
}

func TestAnEventOutlastsAStopAndACompaction(t *testing.T) {
	status := 0
	withRig(t, func(string) int { return status }, func(r *rig) {
		r.announce("a")
		r.stop()
		_, err := r.data.Compact(false)
		Must(t, err)
		r.pass(2 * lifetime)
		status = 200
		r.start()
		r.pass(time.Hour)
		Equal(t, "calls", strings.Join(r.calls, ", "), "a at 0s, a at 144h0m0s")
		Equal(t, "ids", len(r.ids), 1)
	})
}

func TestBadSettingsAreRefusedUnquoted(t *testing.T) {
	for _, address := range []string{"hush", "ftp://hush/", "https:///hush", "https://hush:port/", "http://hush/\n"} {
		_, err := ParseURL(address)
		Says(t, fmt.Sprint(err), "must be a URL")
		Omits(t, fmt.Sprint(err), "hush")
	}
	path := filepath.Join(t.TempDir(), "secret")
	for _, secret := range []string{"", "whsec_hush", "hush hush hush hush hush hush hush hush hush"} {
		Must(t, os.WriteFile(path, []byte(secret), 0o600))
		_, err := ReadKey(path)
		Says(t, fmt.Sprint(err), "at least 24 bytes")
		Omits(t, fmt.Sprint(err), "hush")
	}
	_, err := ReadKey("whsec_hush")
	Says(t, fmt.Sprint(err), "no such file")
	Omits(t, fmt.Sprint(err), "hush")
}
