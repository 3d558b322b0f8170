// Package page is the model that stands between a document and a format. Package report builds a page from each kind
// of document, and package render writes any page in each format.
//
// All text in a page is plain. A renderer escapes it, and searches it only for terms to link: what a format must tell
// apart, such as a figure from a name or a command from its purpose, is a type or a field.
//
// page.go has the page with its steps and tests, table.go the tables, section.go the parts of the long form, and
// terms.go the links from words to their definitions.
package page

import (
	"fmt"
	"slices"
	"strings"
)

// The headings of a page's parts.
const (
	CauseHeading     = "Cause"
	WhyHeading       = "Why"
	CaveatsHeading   = "Caveats"
	NextHeading      = "Next step"
	OtherNextHeading = "Other steps"
	TermsHeading     = "Terms"
)

// Page is one report. It opens with all that bears on what a reader should do, and folds the rest.
type Page struct {
	ID, Title string
	// Verdict is a word that has a Tone.
	Verdict string

	// Every format opens with these, in this order.

	// Decision is what to do, in a few words with no full stop. Headline is the result behind it, in whole sentences.
	Decision, Headline string
	// KeyTables hold the answer in a few rows: the gates, a capacity or a ranking.
	KeyTables []*Table
	// Cause says where the time went and what changed, and Why what else gave the verdict.
	Cause   string
	Why     []string
	Caveats []string
	// Main is the one next step. It may have no command.
	Main Step
	// Basis says what the result rests on.
	Basis string

	// Every format folds these, unless the page is Verbose.
	Verbose bool
	// Next holds further steps. Main may be among them.
	Next []Step
	// Terms defines the words that the opening uses. A Linker finds them there.
	Terms []Term
	// Quotes are the errors and logs that the page may repeat. They are not in our words, so they mention no term.
	Quotes []string

	// The short form, for a terminal or a pull request, also opens with these.
	Paste    Verbatim
	Failures []Verbatim
	Tables   []*Table
	// Details is what it folds.
	Details Details
	Tests   []Test

	// The long form, for a browser, has these in their place.
	Byline, Badge string
	Simulated     bool
	Facts         []Term
	Sections      []*Section
}

// Details is the folded part of the short form.
type Details struct {
	// Command prints the page with nothing folded, if one can.
	Command string
	// Cause is here where the opening has no room for it.
	Cause    string
	Failures []Verbatim
	Tables   []*Table
	// WideTables do not fit a terminal.
	WideTables []*Table
	// Confidence says how to read the intervals.
	Confidence string
	Caveats    []string
}

// OpeningTexts lists all that the page says before its folded part, but for logs and commands.
func (p *Page) OpeningTexts() []string {
	texts := []string{p.Decision, p.Headline}
	for _, t := range slices.Concat(p.KeyTables, p.Tables) {
		texts = append(texts, t.Texts()...)
	}
	return slices.Concat(texts, []string{p.Cause}, p.Why, p.Caveats, []string{p.Main.Purpose, p.Basis})
}

// OtherSteps lists the steps besides the main one.
func (p *Page) OtherSteps() []Step {
	return slices.DeleteFunc(slices.Clone(p.Next), func(step Step) bool { return step == p.Main })
}

// Step is something to do next, with the command that does it if there is one.
type Step struct{ Purpose, Command string }

func (s Step) String() string {
	if s.Command == "" {
		return strings.TrimSuffix(s.Purpose, ".") + "."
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

// Warning stands for regress in the row of a gate that only warns, since the experiment may pass all the same.
const Warning = "warning"

var tones = map[string]string{
	"pass": "good", "better": "good",
	"regress": "bad", "worse": "bad", "invalid": "bad",
	"inconclusive": "unsure", Warning: "unsure", Caution: "unsure",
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
