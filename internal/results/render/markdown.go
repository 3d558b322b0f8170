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
	escaped := markup.ReplaceAllStringFunc(text.Line(s), func(found string) string {
		return punctuation.ReplaceAllString(found, `\$0`)
	})
	return entities.Replace(escaped)
}

// glossary is where a term's link leads. A pull request has no place of its own for definitions that a link would open.
const glossary = "https://github.com/orchestrator/orchestrator/blob/main/docs/glossary.md"

// markdown collects a page, and links the first mention of each term.
type markdown struct {
	strings.Builder
	linker *page.Linker
}

func newMarkdown(p *page.Page) *markdown {
	return &markdown{linker: page.NewLinker(p.Terms, p.Quotes...)}
}

// linked is literal, with links.
func (m *markdown) linked(s string) string {
	var out strings.Builder
	for _, span := range m.linker.Spans(strings.TrimSpace(s)) {
		if span.Term == nil {
			out.WriteString(literal(span.Text))
		} else {
			fmt.Fprintf(&out, "[%s](%s#%s)", literal(span.Text), glossary, span.Term.Anchor())
		}
	}
	return out.String()
}

func (m *markdown) opening(p *page.Page) {
	if p.Decision != "" {
		fmt.Fprintf(m, "**%s.** ", m.linked(p.Decision))
	}
	fmt.Fprintln(m, m.linked(p.Headline))
}

// Markdown writes a page for a pull request, with its details folded.
func Markdown(to io.Writer, p *page.Page) error {
	m := newMarkdown(p)
	m.opening(p)
	if p.Paste.Text != "" {
		m.code(p.Paste)
	}
	m.tables(p.KeyTables)
	m.paragraph(page.CauseHeading, p.Cause)
	m.list(page.WhyHeading, p.Why)
	m.code(p.Failures...)
	m.tables(p.Tables)
	m.list(page.CaveatsHeading, p.Caveats)
	if p.Main.Purpose != "" {
		m.heading(page.NextHeading)
		fmt.Fprintf(m, "\n%s\n", m.step(p.Main))
	}
	m.paragraph("", p.Basis)
	m.details(p)
	_, err := io.WriteString(to, m.String())
	return err
}

func (m *markdown) details(p *page.Page) {
	folded := &markdown{linker: page.NewLinker(nil)}
	folded.paragraph(page.CauseHeading, p.Details.Cause)
	folded.code(p.Details.Failures...)
	folded.tables(slices.Concat(p.Details.Tables, p.Details.WideTables))
	folded.paragraph(confidenceHeading, p.Details.Confidence)
	folded.list(moreCaveatsHeading, p.Details.Caveats)
	if len(p.OtherSteps()) > 0 {
		folded.heading(page.OtherNextHeading)
		folded.WriteString("\n")
	}
	for _, step := range p.OtherSteps() {
		fmt.Fprintf(folded, "- %s\n", folded.step(step))
	}
	folded.list(page.TermsHeading, definitions(p))
	if folded.Len() == 0 {
		return
	}
	tag := "<details>"
	if p.Verbose {
		tag = "<details open>"
	}
	fmt.Fprintf(m, "\n%s\n<summary>Details and definitions</summary>\n%s\n</details>\n", tag, folded.String())
}

func (m *markdown) heading(title string) {
	if title != "" {
		fmt.Fprintf(m, "\n#### %s\n", m.linked(title))
	}
}

func (m *markdown) paragraph(heading, content string) {
	if content != "" {
		m.heading(heading)
		fmt.Fprintf(m, "\n%s\n", m.linked(content))
	}
}

var backticks = regexp.MustCompile("`+")

// step sets a command as code, in which nothing is escaped, so that it can be copied from the source too.
func (m *markdown) step(step page.Step) string {
	if step.Command == "" {
		return m.linked(step.String())
	}
	command, fence := text.Line(step.Command), "`"
	for _, run := range backticks.FindAllString(command, -1) {
		fence = max(fence, run+"`")
	}
	if fence != "`" {
		command = " " + command + " "
	}
	if step.Purpose == "" {
		return fence + command + fence
	}
	return m.linked(step.Purpose) + ": " + fence + command + fence
}

func (m *markdown) code(blocks ...page.Verbatim) {
	for _, block := range blocks {
		m.heading(block.Title)
		m.WriteString("\n")
		for line := range strings.Lines(text.Lines(block.Text) + "\n") {
			m.WriteString("    " + line)
		}
	}
}

func (m *markdown) tables(tables []*page.Table) {
	for _, t := range tables {
		m.heading(t.Title)
		m.grid(t)
		m.paragraph("", t.Note)
	}
}

func (m *markdown) grid(t *page.Table) {
	m.WriteString("\n")
	m.row(t.Headers())
	m.WriteString(strings.Repeat("| --- ", len(t.Columns)) + "|\n")
	for _, row := range t.Rows {
		m.row(row)
	}
}

func (m *markdown) row(cells []string) {
	for _, cell := range cells {
		// A sign starts a list only at the start of a line.
		written := m.linked(cell)
		if strings.HasPrefix(written, `\+`) || strings.HasPrefix(written, `\-`) {
			written = written[1:]
		}
		m.WriteString("| " + written + " ")
	}
	m.WriteString("|\n")
}

func (m *markdown) list(heading string, items []string) {
	if len(items) > 0 {
		m.heading(heading)
		m.WriteString("\n")
	}
	for _, item := range items {
		fmt.Fprintf(m, "- %s\n", m.linked(item))
	}
}
