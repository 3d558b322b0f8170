package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// A CI system shows a skipped test as fine. So whatever makes the exit code other than 0 is a failure or an error, and
// only what lies outside the verdict is skipped.

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// junitCase has the same names in every run of a plan, since CI systems follow a test by them.
type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

const unfinished document.Verdict = "unfinished"

func verdictIf(finished bool, verdict document.Verdict) document.Verdict {
	if !finished {
		return unfinished
	}
	return verdict
}

func judgedCase(class, name string, verdict document.Verdict, message string, details []string) junitCase {
	c := junitCase{Class: text.Line(class), Name: text.Line(name)}
	detail := text.Lines(strings.Join(slices.Concat([]string{message}, details), "\n"))
	outcome := &junitOutcome{Type: string(verdict), Message: text.Line(message), Detail: detail}
	switch verdict {
	case document.Pass, document.None:
		c.Output = detail
	case document.Regress:
		c.Failure = outcome
	default:
		c.Error = outcome
	}
	return c
}

func skippedCase(class, name, why string) junitCase {
	return junitCase{Class: text.Line(class), Name: text.Line(name), Skipped: &junitOutcome{Message: text.Line(why)}}
}

// JUnit writes a test for the verdict and one for each gate.
func JUnit(to io.Writer, d *document.Document) error {
	r := result{d}
	details := slices.Concat([]string{r.Basis()}, listedUnder("Why", r.Causes()))
	for _, failure := range d.Failures {
		details = append(details, "", failureTitle(failure), failure.LogTail)
	}
	details = slices.Concat(details,
		listedUnder("What to distrust", r.Doubts()), listedUnder("What to do next", r.Next()))
	cases := []junitCase{judgedCase(d.Name, "verdict", verdictIf(d.Finished(), d.Verdict), r.Headline(), details)}
	for _, g := range d.Gates {
		cases = append(cases, r.gateCase(g))
	}
	return writeJUnit(to, d.Name, d.ID, cases)
}

func (r result) gateCase(g *document.Gate) junitCase {
	class := r.Name + "." + g.Lane
	name := fmt.Sprintf("%s: %s %s", r.armName(g.Candidate), statOf(g.Stat, g.Metric), limit(g))
	if g.By != "" {
		name += " with " + g.By + "=" + g.Group
	}
	warnsOnly := g.Severity == document.SeverityWarn
	if warnsOnly {
		name += " (warn)"
	}
	message := r.ofGate(g).text
	switch {
	case !r.Finished():
		return skippedCase(class, name, "the experiment has not finished")
	case r.verdictOf(g.Candidate) == document.Invalid:
		return skippedCase(class, name, "the data are invalid")
	case warnsOnly && g.Verdict != document.Pass:
		return skippedCase(class, name, string(g.Verdict)+", but the gate only warns: "+message)
	}
	return judgedCase(class, name, g.Verdict, message, []string{g.Reason})
}

// StudyJUnit writes one test, for the study's answer.
func StudyJUnit(to io.Writer, d *document.Study) error {
	r := newStudyResult(d, rowsInBrief)
	details := slices.Concat([]string{r.Basis()}, listedUnder("Why", r.Causes()),
		listedUnder("What to distrust", r.Doubts()), listedUnder("What to do next", r.Advice()))
	answer := judgedCase(d.Name, d.Kind, verdictIf(d.Finished(), d.Verdict), r.Headline(), details)
	return writeJUnit(to, d.Name, d.ID, []junitCase{answer})
}

func listedUnder(heading string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", heading}
	for _, item := range items {
		lines = append(lines, "- "+item)
	}
	return lines
}

func writeJUnit(to io.Writer, name, id string, cases []junitCase) error {
	counts := junitCounts{Tests: len(cases)}
	for _, c := range cases {
		switch {
		case c.Failure != nil:
			counts.Failures++
		case c.Error != nil:
			counts.Errors++
		case c.Skipped != nil:
			counts.Skipped++
		}
	}
	suite := junitSuite{
		Name: text.Line(name), junitCounts: counts, Cases: cases, Properties: []junitProperty{{Name: "id", Value: id}},
	}
	encoded, err := xml.MarshalIndent(junitFile{junitCounts: counts, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(to, "%s%s\n", xml.Header, encoded)
	return err
}
