package render

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

var (
	markup = regexp.MustCompile(strings.Join([]string{
		"[\\\\`*\\[\\]|~#!$]",
		// An underscore inside a word is no markup, and most metrics have one.
		`\B_\b|\b_\B|\b_\b|__+`,
		// What starts a list or a heading.
		`^[-+=]|^\d+[.)]( |$)`,
		// What becomes a link.
		`://|(?i)www\.`,
	}, "|"))
	punctuation = regexp.MustCompile(`[[:punct:]]`)
	// The zero-width space keeps a name from becoming a mention or an address.
	entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;")
)

// literal escapes a text so that Markdown shows it as it is.
func literal(s string) string {
	escaped := markup.ReplaceAllStringFunc(strings.TrimSpace(text.Line(s)), func(found string) string {
		return punctuation.ReplaceAllString(found, `\$0`)
	})
	return entities.Replace(escaped)
}

// Markdown writes a page for a pull request.
func Markdown(to io.Writer, p *page.Page) error {
	out := &strings.Builder{}
	fmt.Fprintf(out, "**%s**\n", literal(p.Headline))
	if p.Cause != "" {
		fmt.Fprintf(out, "\n%s\n", literal(p.Cause))
	}
	fmt.Fprintf(out, "\n%s\n", literal(p.Basis))
	if p.Paste.Text != "" {
		markdownCode(out, p.Paste)
	}
	markdownList(out, page.WhyHeading, p.Why)
	for _, failure := range p.Failures {
		markdownCode(out, failure)
	}
	for _, t := range slices.Concat(p.Tables, p.Details.WideTables) {
		markdownTable(out, t)
	}
	markdownList(out, page.CaveatsHeading, p.Caveats)
	markdownList(out, page.NextHeading, page.Sentences(p.Next))
	_, err := io.WriteString(to, out.String())
	return err
}

func markdownCode(out *strings.Builder, code page.Verbatim) {
	fmt.Fprintf(out, "\n#### %s\n\n", literal(code.Title))
	for line := range strings.Lines(text.Lines(code.Text) + "\n") {
		out.WriteString("    " + line)
	}
}

func markdownTable(out *strings.Builder, t *page.Table) {
	fmt.Fprintf(out, "\n#### %s\n\n", literal(t.Title))
	markdownRow(out, t.Headers())
	out.WriteString(strings.Repeat("| --- ", len(t.Columns)) + "|\n")
	for _, row := range t.Rows {
		markdownRow(out, row)
	}
	if note := noteInText(t); note != "" {
		fmt.Fprintf(out, "\n%s\n", literal(note))
	}
}

func markdownRow(out *strings.Builder, cells []string) {
	for _, cell := range cells {
		// A sign starts a list only at the start of a line.
		escaped := literal(cell)
		if strings.HasPrefix(escaped, `\+`) || strings.HasPrefix(escaped, `\-`) {
			escaped = escaped[1:]
		}
		out.WriteString("| " + escaped + " ")
	}
	out.WriteString("|\n")
}

func markdownList(out *strings.Builder, heading string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n#### %s\n\n", literal(heading))
	}
	for _, item := range items {
		fmt.Fprintf(out, "- %s\n", literal(item))
	}
}
