package e2e

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// press opens one of a page's actions, and confirms it.
func (b *tab) press(action string) {
	b.Helper()
	b.do("click", "#"+action+" summary", "")
	b.follow("#" + action + " button")
}

func TestActionsInABrowser(t *testing.T) {
	Slow(t)
	b := newRig(t).fleet().newTab()
	id := b.detach(b.plan("name: nightly\narms: [{name: a, url: %s}]\n"+oneRequest, b.simulator()))
	page := "/experiments/" + id
	b.open(page)
	b.signIn(adminToken)
	b.do("open", "data:text/html,<form method=post action="+b.origin+page+"/cancel><button>Go</button>", "")
	b.follow("button")
	Says(t, b.text("body"), "cross-origin request detected")

	// The page's buttons follow its state, and an update leaves an open one as it is.
	b.open(page)
	Says(t, b.text(".title .badge"), "waiting")
	b.ok("cancel", id)
	b.awaitText("#actions", "Rerun")
	b.do("click", "#rerun summary", "")
	b.look("rerun")
	b.evaluate("$('#rerun form').addEventListener('submit', e => fetch(e.target.action, " +
		"{method: 'POST', body: new URLSearchParams(new FormData(e.target)), keepalive: true}))")
	b.follow("#rerun button")
	Says(t, b.text(".about"), "rerun of "+id)
	again := b.text(".about code")

	b.do("disable scripts", "", "")
	b.open("/experiments/" + again)
	b.press("cancel")
	Says(t, b.text("#reason"), "Cancelled by admin")
	b.press("resume")
	Says(t, b.text(".title .badge"), "waiting")
	b.join("one")
	Equal(t, "the rerun", b.document(0, "watch", again).Name, "nightly")
	Equal(t, "experiments after a form was sent twice", strings.Count(b.ok("list"), "nightly"), 2)

	b.agents["one"].kill()
	b.awaitPrinted("disconnected", "agents")
	b.open("/")
	b.do("click", "#gone summary", "")
	b.look("gone")
	b.follow("#gone td button")
	Says(t, b.text("#agents"), "No agent")
}
