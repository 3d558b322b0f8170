package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
)

const (
	callTimeout = 15 * time.Second
	firstPause  = time.Second
	// longestPause is also the most that a receiver which has come back waits for its events.
	longestPause = 10 * time.Minute
	// lifetime outlasts a weekend.
	lifetime = 72 * time.Hour
)

// ParseURL checks where events are to go. No error quotes it, since a chat tool's URL is all that it takes to post.
func ParseURL(spelled string) (*url.URL, error) {
	target, err := url.Parse(spelled)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return nil, errors.New("the webhook must be a URL that starts with https:// or http://")
	}
	return target, nil
}

// Sender posts a store's events, each at least once.
type Sender struct {
	store  *store.Store
	added  <-chan struct{}
	target *url.URL
	key    []byte
	client *http.Client
	log    *slog.Logger
	// retries is by the event's id. After a restart, every event is due at once.
	retries map[string]retry
}

// retry is the state of an event that is still stored after a try.
type retry struct {
	pause time.Duration
	due   time.Time
	// settled is set if only its removal failed.
	settled bool
}

// NewSender makes the store keep events. None is sent until Run is called.
func NewSender(data *store.Store, target *url.URL, key []byte, log *slog.Logger) *Sender {
	// A redirect would hand the event, with its signature, to an address that nobody chose.
	refuseRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Sender{
		store: data, added: data.KeepEvents(), target: target, key: key, log: log, retries: map[string]retry{},
		client: &http.Client{Timeout: callTimeout, CheckRedirect: refuseRedirect},
	}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	for {
		next := s.sendDue(ctx)
		select {
		case <-ctx.Done():
			return
		case <-s.added:
		case <-time.After(time.Until(next)):
		}
	}
}

// sendDue returns when to look again. Each event has its own pause, so one that is always refused holds up no other.
func (s *Sender) sendDue(ctx context.Context) (next time.Time) {
	next = time.Now().Add(longestPause)
	events, err := s.store.Events()
	if err != nil {
		s.log.Error("cannot read the webhook's events", "cause", err)
	}
	for _, e := range events {
		if ctx.Err() == nil && !time.Now().Before(s.retries[e.ID].due) {
			s.try(ctx, e)
		}
		if again, waits := s.retries[e.ID]; waits && again.due.Before(next) {
			next = again.due
		}
	}
	return next
}

func (s *Sender) try(ctx context.Context, e store.Event) {
	state := s.retries[e.ID]
	state.pause = min(max(firstPause, 2*state.pause), longestPause)
	if !state.settled {
		state.settled = s.settle(ctx, e, state.pause)
	}
	if state.settled && s.store.RemoveEvent(e) == nil {
		delete(s.retries, e.ID)
		return
	}
	state.due = time.Now().Add(state.pause)
	s.retries[e.ID] = state
}

// settle posts an event, and reports whether it needs no further try.
func (s *Sender) settle(ctx context.Context, e store.Event, pause time.Duration) bool {
	switch err := s.post(ctx, e); {
	case err == nil:
		return true
	case ctx.Err() != nil:
	case time.Since(e.Created) > lifetime:
		s.log.Error("giving up on a webhook's event", "event", e.ID, "cause", s.withoutAddress(err))
		return true
	default:
		s.log.Warn("the webhook failed", "event", e.ID, "cause", s.withoutAddress(err), "retry_in", pause)
	}
	return false
}

func (s *Sender) post(ctx context.Context, e store.Event) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.target.String(), bytes.NewReader(e.Body))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", e.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", signature(s.key, e.ID, timestamp, e.Body))
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("HTTP %d, and redirects are not followed", response.StatusCode)
	}
	return fmt.Errorf("HTTP %d", response.StatusCode)
}

// withoutAddress leaves out the host too, since some services put the secret there.
func (s *Sender) withoutAddress(err error) string {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return strings.ReplaceAll(err.Error(), s.target.Hostname(), "HOST")
}
