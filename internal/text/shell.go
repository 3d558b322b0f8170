package text

import (
	"strings"

	"github.com/kballard/go-shellquote"
)

// ShellWords spells some arguments so that a shell reads them back as they are.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellquote.Join(word)
		// The library leaves this, and a shell would drop the rest of the line as a comment.
		if strings.HasPrefix(quoted[i], "#") {
			quoted[i] = `\` + quoted[i]
		}
	}
	return strings.Join(quoted, " ")
}
