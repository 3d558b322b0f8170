package e2e

import (
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// browser fails its test on a console message, or on a request to anything but origin.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, origin string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Program(t, "chromium")), chromedp.IgnoreCertErrors,
		chromedp.WSURLReadTimeout(3*time.Minute), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	var mu sync.Mutex
	var complaints []string
	Must(t, chromedp.Do(ctx))
	Must(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin) && !strings.HasPrefix(e.Request.URL, "data:") {
				complaints = append(complaints, "a request to "+e.Request.URL)
			}
		case *cdplog.EventEntryAdded:
			complaints = append(complaints, e.Entry.Text)
		case *cdpruntime.EventConsoleAPICalled, *cdpruntime.EventExceptionThrown:
			complaints = append(complaints, fmt.Sprint("a script ran: ", e))
		}
	}))
	t.Cleanup(func() {
		stop()
		mu.Lock()
		defer mu.Unlock()
		Equal(t, "complaints", strings.Join(complaints, "\n"), "")
	})
	return &browser{t, ctx}
}

func (b *browser) evaluate(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	Must(b, err)
	return value
}

// look opens a page on a light desktop and a dark phone, and returns its text.
func (b *browser) look(name, address string) (text string) {
	b.Helper()
	backgrounds := map[string]bool{}
	for scheme, width := range map[string]int64{"light": 1280, "dark": 390} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		Must(b, errors.Join(err, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate(address))))
		Equal(b, name+" scrolls sideways, "+scheme, b.evaluate("document.documentElement.scrollWidth > innerWidth"), "false")
		Equal(b, name+" scripts and images", b.evaluate("document.querySelectorAll('script, img').length"), "0")
		text, backgrounds[b.evaluate("getComputedStyle(document.body).backgroundColor")] = b.evaluate("document.body.innerText"), true
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			Must(b, errors.Join(err, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o644)))
		}
	}
	Equal(b, name+" colour schemes", len(backgrounds), 2)
	Omits(b, text, "NaN", "ZgotmplZ", "%!")
	return text
}

func TestReportsInABrowser(t *testing.T) {
	r := newRig(t)
	b := newBrowser(t, "file://"+r.dir)
	r.withGPUs()
	report := func(name string, codes []int, args ...string) string {
		r.start(append([]string{"submit", "--out", name}, args...)...).exits(codes...)
		return b.look(name, "file://"+r.path(name+"/report.html"))
	}
	Says(t, report("comparison", []int{0, 1, 3}, r.plan(`
name: cuda-graphs
arms: [{name: eager, command: '%[1]s --token-gap 3ms'}, {name: graph, command: '%[1]s --token-gap 2ms'}]
blocks: 2
lanes:
  - {name: chat, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 12}}, concurrency: [1, 4, 8], requests: {per_stream: 2}, primary_metric: tpot}
  - {name: prefill, workload: {use: synthetic, with: {output_tokens: 1}}, sweep: {prompt_tokens: [512, 2048]}, cache: replay, requests: 2, primary_metric: ttft}
gates: [{lane: chat, max_regression: 3%%}, {lane: prefill/2048, max_regression: 5%%}]`,
		sim+" --prefix-cache --prefill-per-token 20us --slowdown 10% --request-noise 10% --launch-noise 2%")),
		"Throughput against latency", "Prefill by depth", "graph, warm", "Distribution of ttft", "Mean tpot of each incarnation", "--token-gap 2ms",
		"GPU figures", "Server figures", "plan SHA-256", "Send to the end of the response.")
	Says(t, report("hostile", []int{0}, r.hostilePlan()), "Cases that differ", "<script>alert(1)</script>")
	Says(t, report("single", []int{0}, r.plan(oneArm)), "a has a mean e2e")
	Says(t, report("failed", []int{4}, r.plan("arms: [{name: a, command: [sh, -c, 'echo out of memory']}]\nlanes: [%s]", tiny)), "out of memory")
}

func TestDashboardInABrowser(t *testing.T) {
	f := newRig(t).fleet()
	origin := "https://" + f.relay.Addr().String()
	b := newBrowser(t, origin)
	f.join("one")
	finished := f.submit(0, f.hostilePlan())
	running := f.detach(f.plan(gated, 5))
	f.awaitRows(2)
	f.detach(f.plan(oneArm))
	login := base64.StdEncoding.EncodeToString([]byte(":" + strings.TrimSpace(f.read(f.token("viewer", "view")))))
	_, err := chromedp.Call(b.ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{"Authorization": "Basic " + login}})
	Must(t, err)

	Says(t, b.look("fleet", origin), "one busy", "1 block waiting", "<script>alert(1)", finished.ID)
	Says(t, b.look("blocks", origin+"/experiments/"+running), "running, 1 of 2 blocks complete", "Logs")
	Says(t, b.look("running", origin+"/experiments/"+running+"/report"), "no verdict: the experiment is running")
	Says(t, b.look("log", origin+"/experiments/"+finished.ID+"/logs/1/"+finished.Lanes[finished.LaneOrder[0]].Pairs[0].Candidate), `<script>alert(1)</script>`, `\x1b[2J`)
}
