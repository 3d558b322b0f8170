package render

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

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

func junitCaseOf(test page.Test) junitCase {
	c := junitCase{Class: text.Line(test.Class), Name: text.Line(test.Name)}
	detail := text.Lines(strings.Join(slices.Concat([]string{test.Message}, test.Details), "\n"))
	outcome := &junitOutcome{Type: test.Verdict, Message: text.Line(test.Message), Detail: detail}
	switch test.Outcome {
	case page.Passed:
		c.Output = detail
	case page.Failed:
		c.Failure = outcome
	case page.Undecided:
		c.Error = outcome
	case page.Skipped:
		c.Skipped = &junitOutcome{Message: outcome.Message}
	}
	return c
}

// JUnit writes a page's tests for a CI system.
func JUnit(to io.Writer, p *page.Page) error {
	suite := junitSuite{Name: text.Line(p.Title), Properties: []junitProperty{{Name: "id", Value: p.ID}}}
	byOutcome := map[page.Outcome]int{}
	for _, test := range p.Tests {
		suite.Cases = append(suite.Cases, junitCaseOf(test))
		byOutcome[test.Outcome]++
	}
	suite.junitCounts = junitCounts{
		Tests: len(p.Tests), Failures: byOutcome[page.Failed], Errors: byOutcome[page.Undecided],
		Skipped: byOutcome[page.Skipped],
	}
	encoded, err := xml.MarshalIndent(junitFile{junitCounts: suite.junitCounts, Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(to, "%s%s\n", xml.Header, encoded)
	return err
}
