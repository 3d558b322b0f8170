package controller

import (
	"context"
	"net/url"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
)

// Webhook is where a controller's events go, and how they are signed.
type Webhook struct {
	target *url.URL
	// key is nil where the controller uses one of its own.
	key []byte
}

// NewWebhook checks a URL, and reads the secret if a file is named. Its errors quote neither.
func NewWebhook(address, secretFile string) (w *Webhook, err error) {
	w = &Webhook{}
	w.target, err = webhook.ParseURL(address)
	if err == nil && secretFile != "" {
		w.key, err = webhook.ReadKey(secretFile)
	}
	return w, err
}

// eventSender returns a function that sends events until its context ends, or does nothing without a webhook.
func (c Config) eventSender(data *store.Store) (run func(context.Context), err error) {
	if c.Webhook == nil {
		return func(context.Context) {}, nil
	}
	key := c.Webhook.key
	if key == nil {
		if key, err = webhook.OwnKey(c.DataDir); err != nil {
			return nil, err
		}
	}
	return webhook.NewSender(data, c.Webhook.target, key, c.Log).Run, nil
}
