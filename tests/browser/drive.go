package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var driven = flag.Bool("drive", false, "obey the orders on standard input, and answer each on standard output")

const orderTimeout = 2 * time.Minute

// order is one thing that a user does. Orders and answers are JSON.
type order struct {
	Verb   string `json:"verb"`
	Target string `json:"target"`
	Text   string `json:"text"`
}

type answer struct {
	Value string `json:"value"`
	Error string `json:"error"`
	// activity is all since the last answer.
	activity
}

func drive(ctx context.Context, events *recorder) error {
	orders := json.NewDecoder(os.Stdin)
	answers := json.NewEncoder(os.Stdout)
	for {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		value, err := o.obey(ctx)
		a := answer{Value: value, activity: events.take()}
		if err != nil {
			a.Error = err.Error()
		}
		if err := answers.Encode(a); err != nil {
			return err
		}
	}
}

func (o order) obey(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	element := chromedp.CSS(o.Target)
	switch o.Verb {
	case "open":
		return "", chromedp.Do(ctx, chromedp.Navigate(o.Target))
	case "click":
		return "", chromedp.Do(ctx, chromedp.Click(element))
	case "follow":
		_, err := chromedp.RunResponse(ctx, chromedp.Click(element))
		return "", err
	case "disable scripts":
		scripts := emulation.SetScriptExecutionDisabledParams{Value: true}
		_, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, scripts)
		return "", err
	case "type":
		return "", chromedp.Do(ctx, chromedp.SendKeys(element, o.Text))
	case "evaluate":
		return chromedp.Run(ctx, chromedp.Evaluate[string]("String("+o.Text+")"))
	case "screen":
		return "", useScreen(ctx, o.Target)
	case "picture":
		return "", savePicture(ctx, o.Target)
	case "save downloads in":
		behavior := browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: o.Target}
		_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, behavior)
		return "", err
	}
	return "", fmt.Errorf("unknown verb %q", o.Verb)
}

func useScreen(ctx context.Context, name string) error {
	s := screens[slices.IndexFunc(screens, func(s screen) bool { return s.name == name })]
	media := emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}},
	}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		return err
	}
	return chromedp.Do(ctx, chromedp.EmulateViewport(s.width, 800))
}

func savePicture(ctx context.Context, path string) error {
	picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture, 0o644)
}
