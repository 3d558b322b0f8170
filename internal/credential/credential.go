// Package credential guesses which parts of a plan are credentials in plain text. A guess only ever leads to a
// warning, or to a part that is not shown.
package credential

import (
	"regexp"
	"strings"

	"github.com/orchestrator/orchestrator/internal/vars"
)

// Hidden stands in place of a credential.
const Hidden = "(hidden)"

var (
	// A name, in any case, whose parts are joined by - or _.
	credentialName = regexp.MustCompile(`(?i)(^|[-_])(token|key|apikey|secret|password|passwd|authorization|cookie)$`)
	// A model's tokens and the keys of a mapping are no credentials.
	innocentName = regexp.MustCompile(`(?i)(^|[-_])(bos|eos|pad|unk|stop|end|start|image|per|public|cache)[-_]\w+$`)
	// A switch, a small number, another flag, a path or a variable.
	innocentValue = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|none|empty|\d{0,4})$|^(--|\.{0,2}/|~/|\$)`)

	// In each pattern, the last group is the value and the one before it, if any, the name.
	patterns = []*regexp.Regexp{
		regexp.MustCompile(`(--[\w-]+)(?: +|=)["']?([^\s"'-][^\s"']*)`),
		regexp.MustCompile(`\b([A-Za-z_]\w*)=["']?([^\s"'&]+)`),
		regexp.MustCompile(`\b(?:Bearer|Basic) +([^\s"']+)`),
		regexp.MustCompile(`://[^\s/:@]+:([^\s/@]+)@`),
		regexp.MustCompile(`\b((?:hf_|sk-|ghp_|github_pat_|nvapi-)[\w-]{20,}|AKIA[A-Z0-9]{16})`),
	}
)

// InSetting reports whether a named value, such as an environment variable or a header, holds a credential.
func InSetting(name, value string) bool {
	return isCredentialName(name) && isPlain(value) || Hide(value) != value
}

func isCredentialName(name string) bool {
	return credentialName.MatchString(name) && !innocentName.MatchString(name)
}

func isPlain(value string) bool {
	return !innocentValue.MatchString(value) && !strings.Contains(value, "${"+vars.SecretPrefix)
}

// Hide returns a text, such as a command line, without the credentials in it.
func Hide(s string) string {
	for _, pattern := range patterns {
		s = pattern.ReplaceAllStringFunc(s, func(match string) string {
			groups := pattern.FindStringSubmatch(match)
			value := groups[len(groups)-1]
			named := len(groups) > 2
			if !isPlain(value) || named && !isCredentialName(groups[1]) {
				return match
			}
			at := strings.LastIndex(match, value)
			return match[:at] + Hidden + match[at+len(value):]
		})
	}
	return s
}
