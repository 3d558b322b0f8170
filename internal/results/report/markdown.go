package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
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

// Markdown writes the result for a pull request.
func Markdown(to io.Writer, d *document.Document) error {
	r := result{d}
	out := &strings.Builder{}
	fmt.Fprintf(out, "**%s**\n\n%s\n", literal(r.Headline()), literal(r.Basis()))
	markdownList(out, "Why", r.why())
	for _, failure := range d.Failures {
		fmt.Fprintf(out, "\n#### %s\n\n", literal(failureTitle(failure)))
		for line := range strings.Lines(text.Lines(failure.LogTail) + "\n") {
			out.WriteString("    " + line)
		}
	}
	for _, t := range append(r.MainTables(), r.ArmDifferences()) {
		markdownTable(out, t)
	}
	markdownList(out, "What to distrust", r.Doubts())
	markdownList(out, "What to do next", r.Next())
	_, err := io.WriteString(to, out.String())
	return err
}

func markdownTable(out *strings.Builder, t *Table) {
	fmt.Fprintf(out, "\n#### %s\n\n", literal(t.Title))
	markdownRow(out, t.Header)
	out.WriteString(strings.Repeat("| --- ", len(t.Header)) + "|\n")
	for _, row := range t.Rows {
		markdownRow(out, row)
	}
	if note := t.noteInText(); note != "" {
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
