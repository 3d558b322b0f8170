// Command browser opens a report in Chromium, on a light desktop, on a dark phone, without scripts and on paper, and
// prints what it saw as JSON. With -drive, a test steers it.
//
// It is a module of its own, so that the browser's driver stays out of what plugin authors download.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var (
	chromium = flag.String("chromium", "chromium", "the browser to run")
	pictures = flag.String("pictures", "", "save a picture of each screen, at this path plus -WIDTH.png or .pdf")
)

type screen struct {
	name   string
	scheme string
	width  int64
	// media is empty for a screen.
	media string
}

var screens = []screen{
	{name: "desktop", scheme: "light", width: 1280},
	{name: "phone", scheme: "dark", width: 390},
}

// view is a page on one screen.
type view struct {
	Screen           string `json:"screen"`
	Text             string `json:"text"`
	Background       string `json:"background"`
	ScrollsSideways  bool   `json:"scrolls_sideways"`
	ScriptsAndImages int    `json:"scripts_and_images"`
	activity
}

const describePage = `({
	text: document.body.innerText,
	background: getComputedStyle(document.body).backgroundColor,
	scrolls_sideways: document.documentElement.scrollWidth > innerWidth,
	scripts_and_images: document.querySelectorAll('script, img').length,
})`

// activity is what a page did as it loaded.
type activity struct {
	Requests []string `json:"requests"`
	Console  []string `json:"console"`
}

type recorder struct {
	mu   sync.Mutex
	seen activity
}

func (r *recorder) record(event any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		r.seen.Requests = append(r.seen.Requests, event.Request.URL)
	case *cdplog.EventEntryAdded:
		r.seen.Console = append(r.seen.Console, event.Entry.Text)
	case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
		r.seen.Console = append(r.seen.Console, fmt.Sprint("a script ran: ", event))
	}
}

// take returns what was seen since the last call.
func (r *recorder) take() activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.seen
	r.seen = activity{}
	return seen
}

func main() {
	flag.Parse()
	if err := run(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(*chromium),
		chromedp.IgnoreCertErrors,
		chromedp.WSURLReadTimeout(3*time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(allocator)
	defer closeTab()
	if err := chromedp.Do(ctx); err != nil {
		return err
	}
	var events recorder
	if err := chromedp.Listen(ctx, events.record); err != nil {
		return err
	}
	if *driven {
		return drive(ctx, &events)
	}
	return inspectReport(ctx, address, &events)
}

func (s screen) look(ctx context.Context, address string) (view, error) {
	media := emulation.SetEmulatedMediaParams{
		Media:    s.media,
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}},
	}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		return view{}, err
	}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(s.width, 800), chromedp.Navigate(address)); err != nil {
		return view{}, err
	}
	if err := s.savePicture(ctx); err != nil {
		return view{}, err
	}
	return chromedp.Run(ctx, chromedp.Evaluate[view](describePage))
}

func (s screen) savePicture(ctx context.Context) error {
	if *pictures == "" {
		return nil
	}
	picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
	if err != nil {
		return err
	}
	return os.WriteFile(fmt.Sprintf("%s-%d.png", *pictures, s.width), picture, 0o644)
}
