package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// tab is Chromium with the dashboard of a fleet. It may ask for nothing elsewhere, and no script may fail.
type tab struct {
	*fleet
	origin  string
	orders  *json.Encoder
	answers *json.Decoder
}

func (f *fleet) newTab() *tab {
	f.Helper()
	driver := exec.Command(built(f.T, "browser"), "-drive", "-chromium", Program(f, "chromium"))
	driver.Stderr = os.Stderr
	orders, err := driver.StdinPipe()
	Must(f, err)
	answers, err := driver.StdoutPipe()
	Must(f, err)
	Must(f, driver.Start())
	f.Cleanup(func() {
		Must(f, orders.Close())
		Must(f, driver.Wait())
	})
	b := &tab{
		fleet: f, origin: "https://" + f.fleetAddress,
		orders: json.NewEncoder(orders), answers: json.NewDecoder(answers),
	}
	b.do("screen", "desktop", "")
	return b
}

func (b *tab) do(verb, target, text string) string {
	b.Helper()
	Must(b, b.orders.Encode(map[string]string{"verb": verb, "target": target, "text": text}))
	var answer struct {
		Value, Error      string
		Requests, Console []string
	}
	Must(b, b.answers.Decode(&answer))
	if answer.Error != "" {
		b.Fatalf("%s %s %s: %s", verb, target, text, answer.Error)
	}
	for _, line := range answer.Console {
		// The pages that refuse, and those of a controller that is away, are logged too.
		if !strings.HasPrefix(line, "Failed to load resource") && !strings.HasPrefix(line, "[DOM]") {
			b.Errorf("on the console: %s", line)
		}
	}
	for _, address := range answer.Requests {
		// The one address with a token is a test's way to answer the password prompt.
		own := strings.HasPrefix(address, b.origin+"/") && !strings.Contains(address, "orc1.")
		if !own && !strings.HasPrefix(address, "data:") && !strings.HasPrefix(target, "https://anyone:") {
			b.Errorf("a request to %s", address)
		}
	}
	return answer.Value
}

func (b *tab) open(path string) {
	b.Helper()
	b.do("open", b.origin+path, "")
}

// follow clicks on something that leads to another page.
func (b *tab) follow(selector string) {
	b.Helper()
	b.do("follow", selector, "")
}

// evaluate runs an expression, in which $ finds an element.
func (b *tab) evaluate(expression string) string {
	b.Helper()
	return b.do("evaluate", "", "($ => ("+expression+"))(selector => document.querySelector(selector))")
}

func (b *tab) holds(expression string) {
	b.Helper()
	Equal(b, expression, b.evaluate(expression), "true")
}

// text is that of an element, or of the report in it.
func (b *tab) text(selector string) string {
	b.Helper()
	return b.evaluate(fmt.Sprintf("($(%[1]q)?.contentDocument?.body ?? $(%[1]q))?.innerText", selector))
}

func (b *tab) awaitText(selector, phrase string) {
	b.Helper()
	Await(b, selector+" says "+phrase, func() bool { return strings.Contains(b.text(selector), phrase) })
}

func (b *tab) signIn(tokenFile string) {
	b.Helper()
	b.do("type", "[name=token]", strings.TrimSpace(b.read(tokenFile)))
	b.follow("form button")
}

// cutOff lists what reaches past the side of the screen, or hides a part of itself there.
const cutOff = `[...document.querySelectorAll('html, main *')]
	.filter(e => e.getBoundingClientRect().right > innerWidth || e.clientWidth && e.scrollWidth > e.clientWidth + 1)
	.filter(e => !e.matches('input, svg *')).map(e => e.cloneNode().outerHTML)`

// look checks the page on a dark phone and a light desktop.
func (b *tab) look(name string) {
	b.Helper()
	backgrounds := map[string]bool{}
	for _, screen := range []string{"phone", "desktop"} {
		b.do("screen", screen, "")
		Await(b, "the report fits its frame", func() bool {
			return b.evaluate(`!$('iframe') || Math.abs($('iframe').clientHeight -
				$('iframe').contentDocument.documentElement.offsetHeight) <= 1`) == "true"
		})
		Equal(b, name+" on the "+screen+": cut off", b.evaluate(cutOff), "")
		backgrounds[b.evaluate("getComputedStyle(document.body).backgroundColor")] = true
		if *screenshots != "" {
			path, err := filepath.Abs(filepath.Join(*screenshots, "dashboard-"+name+"-"+screen+".png"))
			Must(b, err)
			b.do("picture", path, "")
		}
	}
	Equal(b, name+": colour schemes", len(backgrounds), 2)
	Omits(b, b.text("body"), "NaN", "ZgotmplZ", "%!", "<nil>")
}

// download clicks on a link, and returns the content of the file that is saved under a name.
func (b *tab) download(selector, name string) string {
	b.Helper()
	b.do("save downloads in", b.path("downloads"), "")
	b.do("click", selector, "")
	Await(b, name+" is saved", func() bool { return b.read("downloads/"+name) != "" })
	return b.read("downloads/" + name)
}
