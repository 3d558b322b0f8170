package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// view is what tests/browser prints of a page on one screen.
type view struct {
	Screen           string   `json:"screen"`
	Text             string   `json:"text"`
	Background       string   `json:"background"`
	ScrollsSideways  bool     `json:"scrolls_sideways"`
	ScriptsAndImages int      `json:"scripts_and_images"`
	Requests         []string `json:"requests"`
	Console          []string `json:"console"`
}

// browser opens pages that may ask for nothing outside their origin.
type browser struct {
	*rig
	origin string
	flags  []string
}

func (r *rig) browser(origin string) *browser {
	r.Helper()
	Slow(r)
	return &browser{rig: r, origin: origin, flags: []string{"-chromium", Program(r, "chromium")}}
}

// look checks a page on a light desktop and a dark phone, and returns its text.
func (b *browser) look(name, path string) string {
	b.Helper()
	args := b.flags
	if *screenshots != "" {
		prefix, err := filepath.Abs(filepath.Join(*screenshots, name))
		Must(b, err)
		args = append(args, "-pictures", prefix)
	}
	printed := b.startProgram(built(b.T, "browser"), append(args, b.origin+path)...).exits(0).stdout.String()
	var views []view
	Must(b, json.Unmarshal([]byte(printed), &views))
	backgrounds := map[string]bool{}
	for _, v := range views {
		b.check(fmt.Sprintf("%s on the %s: ", name, v.Screen), v)
		backgrounds[v.Background] = true
	}
	Equal(b, name+": colour schemes", len(backgrounds), 2)
	return views[0].Text
}

func (b *browser) check(where string, v view) {
	b.Helper()
	Equal(b, where+"scrolls sideways", v.ScrollsSideways, false)
	Equal(b, where+"scripts and images", v.ScriptsAndImages, 0)
	Equal(b, where+"console", strings.Join(v.Console, "\n"), "")
	Omits(b, v.Text, "NaN", "ZgotmplZ", "%!")
	AtLeast(b, where+"requests that were seen", len(v.Requests), 1)
	for _, url := range v.Requests {
		if !strings.HasPrefix(url, b.origin) && !strings.HasPrefix(url, "data:") {
			b.Errorf("%sa request to %s", where, url)
		}
	}
}
