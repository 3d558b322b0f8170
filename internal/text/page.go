package text

import (
	"fmt"
	"html"
	"regexp"
	"strings"
)

var (
	pageStart = regexp.MustCompile(`(?i)^<(!doctype html|html|head|body)\b`)
	pageTitle = regexp.MustCompile(`(?i)<(?:title|h1)\b[^>]*>([^<]+)`)
)

// Gist is what a message should quote of a response's body. The markup of an error page says nothing, so its title
// stands for it.
func Gist(body []byte) string {
	said := strings.TrimSpace(string(body))
	if !pageStart.MatchString(said) {
		return said
	}
	title := pageTitle.FindStringSubmatch(said)
	if title == nil {
		return "an HTML page"
	}
	words := strings.Fields(html.UnescapeString(title[1]))
	return fmt.Sprintf("an HTML page titled %q", Clip(strings.Join(words, " "), 200))
}
