// Package page is the model that stands between a document and a format. Package report builds a page from each kind
// of document, and package render writes any page in each format.
//
// All text in a page is plain. A renderer escapes it, and never searches it: what a format must tell apart, such as a
// figure from a name or a command from its purpose, is a type or a field.
//
// page.go has the page with its steps and tests, table.go the tables, and section.go the parts of the long form.
package page

import (
	"fmt"
	"slices"
)

// The headings of a page's lists.
const (
	WhyHeading     = "Why"
	CaveatsHeading = "What to distrust"
	NextHeading    = "What to do next"
)

// Page is one report.
type Page struct {
	ID, Title string
	// Verdict is a word that has a Tone.
	Verdict string
	// Headline is the result in one sentence, and Basis says what it rests on.
	Headline, Basis string
	// Cause goes under the headline, and says where the time went and what changed.
	Cause string
	Why   []string
	Next  []Step

	// The short form, for a terminal or a pull request, goes on with these.
	Paste    Verbatim
	Failures []Verbatim
	Tables   []*Table
	// WideTables do not fit a terminal.
	WideTables []*Table
	Caveats    []string
	Tests      []Test

	// The long form, for a browser, has these in their place.
	Byline, Badge string
	Simulated     bool
	// Decision is what to do, in a few words.
	Decision string
	// Main is the one command to type next. It may be among Next.
	Main     Step
	Facts    []Term
	Sections []*Section
}

// Step is something to do next, with the command that does it if there is one.
type Step struct{ Purpose, Command string }

func (s Step) String() string {
	if s.Command == "" {
		return s.Purpose
	}
	return s.Purpose + ": " + s.Command
}

// Sentences gives each step as one.
func Sentences(steps []Step) (sentences []string) {
	for _, step := range steps {
		sentences = append(sentences, step.String())
	}
	return sentences
}

// Verbatim is text that keeps its lines, such as a log or a script.
type Verbatim struct{ Title, Text string }

// Term is a name with what it stands for.
type Term struct{ Name, Meaning string }

// Test is a test case for a CI system, which follows it from run to run by its class and name.
type Test struct {
	Class, Name string
	Outcome     Outcome
	// Verdict is the word behind an outcome that is not a pass.
	Verdict, Message string
	Details          []string
}

// Outcome is how a test ended.
type Outcome int

// A test that Failed found a fault. One that is Undecided could not tell.
const (
	Passed Outcome = iota
	Failed
	Undecided
	Skipped
)

// Caution is the verdict of a lane that has a finding against it, whatever its gates say.
const Caution = "caution"

var tones = map[string]string{
	"pass": "good", "better": "good",
	"regress": "bad", "worse": "bad", "invalid": "bad",
	"inconclusive": "unsure", Caution: "unsure",
}

// Tone says how to colour a verdict: good, bad, unsure, or not at all.
func Tone(verdict string) string { return tones[verdict] }

// FirstOf cuts a list, and says so.
func FirstOf(items []string, room int) []string {
	if len(items) <= room {
		return items
	}
	return append(slices.Clip(items[:room]), fmt.Sprintf("and %d more, in the JSON report", len(items)-room))
}
