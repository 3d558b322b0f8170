package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/page"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestACellIsSetByItsKindAndNotByItsText(t *testing.T) {
	table := page.NewTable("", page.Text("arm", "verdict"), page.Figures("mean"), page.Verdicts(), page.Meters())
	table.Add("70", "pass", "ended", "pass", "")
	var classes []string
	for _, c := range gridOf(table).Body[0] {
		classes = append(classes, c.Class)
	}
	Equal(t, "classes", fmt.Sprintf("%q", classes), `["" "" "n" "good" "meter"]`)
}

func TestAnIdentifierIsNeverWrapped(t *testing.T) {
	const pod = "orchestrator-agent-8697f67f8c-5tqd4"
	table := page.NewTable("", page.Identifiers("name"), page.Text("state", "labels", "note"))
	table.Add(pod, "disconnected", "host="+pod+" zone=a", strings.Repeat("word ", 30))
	var out strings.Builder
	Must(t, Text(&out, &page.Page{Tables: []*page.Table{table}}))
	Equal(t, "on one line", strings.Contains(out.String(), "\n"+pod+"  disconnected  "), true)
}

func TestOnlyACommandIsKeptOnOneLine(t *testing.T) {
	long := "orchestrator report" + strings.Repeat(" word", 30)
	for step, whole := range map[page.Step]bool{
		{Purpose: "see: orchestrator help", Command: long}: true,
		{Purpose: "it logged: " + long}:                    false,
	} {
		var out strings.Builder
		Must(t, Text(&out, &page.Page{Main: step}))
		Equal(t, step.Purpose, strings.Contains(out.String(), "    "+long+"\n"), whole)
	}
}

func TestTheMainStepKeepsItsOwnPurpose(t *testing.T) {
	other, main := page.Step{Purpose: "read why", Command: "show"}, page.Step{Purpose: "see it all", Command: "show"}
	var out strings.Builder
	Must(t, HTML(&out, &page.Page{Next: []page.Step{other, main}, Main: main}))
	Says(t, out.String(), "<li>read why: show</li>", `<p>see it all:</p>`)
	Omits(t, out.String(), "<li>see it all")
}

func TestThePageLinksTermsAndIDs(t *testing.T) {
	steps := page.NewTable("Steps", []page.Column{{Header: `"logs`, LinksTo: "/experiments/"}}, page.Text("step"))
	steps.Add("a/1 2-b", strings.Repeat("wide ", 10))
	terms := []page.Term{{Name: "TTFT", Meaning: "Time to first token."}}
	var out strings.Builder
	Must(t, HTML(&out, &page.Page{
		Headline: "TTFT rose, and TTFT matters.", KeyTables: []*page.Table{steps}, Terms: terms,
		Sections: []*page.Section{{ID: "terms", Title: "Terms", Terms: terms, Folded: true}},
	}))
	Says(t, out.String(), `href="#term-ttft" title="Time to first token.">TTFT</a> rose, and TTFT matters.`,
		`<div id="term-ttft">`, `<details class="folded">`,
		`<td data-h="&#34;logs"><a href="/experiments/a%2F1" target="_top">a/1</a> 2-b`)
	// The dashboard shows tables under a policy that allows no inline style.
	Omits(t, out.String(), ` style="`)
}
