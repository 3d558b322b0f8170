// Package credential finds credentials in plain text, and masks known ones. Finding is a guess, by a value's form or by
// the name that it goes under. A wrong guess hides a harmless value, so a name that is often innocent counts only with
// a value that looks generated.
package credential

import (
	"cmp"
	"encoding/base64"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
)

// Found is a credential, with the name that it goes under if it has one.
type Found struct{ Name, Value string }

// The names are matched in snake case.
var (
	certainName = regexp.MustCompile(`(token|secret|password|passwd|passphrase|authorization|cookie|credentials?|` +
		`(api|access|secret|private|license|auth|master|account|subscription)_?keys?|_(pass|pwd|pat|jwt))$`)
	likelyName   = regexp.MustCompile(`(^|_)(key|tok|auth|bearer|sig)$`)
	possibleName = regexp.MustCompile(
		`(^|_)(tokens?|secrets?|password|keys?|apikey|credentials?|auth|dsn|webhook)(_|$)`)
	// A model's tokens and the keys of a mapping are no credentials.
	innocentName = regexp.MustCompile(
		`(^|_)(bos|eos|pad|unk|stop|end|start|image|think|per|public|cache|build)_(token|key)$|(^|_)(max|min|num)_`)
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
)

var (
	// A switch, a small number, another flag, a path, a variable or a model's special token.
	innocentValue = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|none|empty|\d{0,4}|<.*>)$|^(--|\.{0,2}/|~/|\$)`)
	identifier    = regexp.MustCompile(`^[a-zA-Z_.-]{0,19}$`)
	longRun       = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	base64Text    = regexp.MustCompile(`^[\w+/-]{24,}=*$`)
	scheme        = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)
)

const anyValue = `(?:"([^"]+)"|'([^']+)'|["']?([^\s"'&;-][^\s"'&;]*))`

var (
	// The first group is a name, and one of the others its value: a flag, an assignment, a dict's member or a header.
	assignments = []*regexp.Regexp{
		regexp.MustCompile(`--([\w-]+)(?: +|=)` + anyValue),
		regexp.MustCompile(`\b([A-Za-z_][\w-]*)=` + anyValue),
		regexp.MustCompile(`["']([\w-]+)["'] *: *(?:"([^"]+)"|'([^']+)')`),
		regexp.MustCompile(`(?i)\b(\w+[-_][\w-]+|authorization|cookie): *((?:(?:bearer|basic|token) +)?[^\s"']+)`),
	}
	// The group is a credential by where it stands.
	places = []*regexp.Regexp{
		regexp.MustCompile(`\bBearer +([^\s"']+)`),
		regexp.MustCompile(`://[^\s/:@]*:([^\s/@]+)@`),
		regexp.MustCompile(`://([\w-]{20,})@`),
		regexp.MustCompile(`\bcurl\b.* (?:-u|--user) +["']?[^\s:]+:([^\s"']+)`),
	}
	basicLogin = regexp.MustCompile(`\bBasic +([A-Za-z0-9+/]+=*)`)
	// The forms that issuers give their tokens, with any slash before one.
	knownForm = regexp.MustCompile(`(/?)\b(` +
		`(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|nvapi-|xox[abprs]-|gsk_|xai-|AIza)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|` +
		`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+|orc1\.[\w-]*\.\w{20,})`)
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]+)`)
)

// InSetting finds the credentials in a named value, such as a variable or a header.
func InSetting(name, value string) []Found {
	found := slices.Concat(byName(name, value), InText(value))
	for i := range found {
		found[i].Name = cmp.Or(found[i].Name, name)
	}
	return found
}

// InEnvironment is InSetting for a variable that a process inherits. Nobody wrote that for a plan, so a value that
// looks random counts under any name, unless it is a path: temporary folders have such names.
func InEnvironment(name, value string) []Found {
	if isRandom(value) && !isPathHere(value) {
		return []Found{{name, value}}
	}
	return InSetting(name, value)
}

// isPathHere asks only for the top folder, since a cache's own may be yet to be made.
func isPathHere(value string) bool {
	below, isAbsolute := strings.CutPrefix(value, "/")
	top, _, _ := strings.Cut(below, "/")
	_, err := os.Stat("/" + top)
	return isAbsolute && top != "" && err == nil
}

// InWords finds the credentials in a command's words.
func InWords(words []string) (found []Found) {
	for i, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		if !assigns && strings.HasPrefix(word, "--") && i+1 < len(words) {
			value = words[i+1]
		}
		if !strings.Contains(name, " ") {
			found = append(found, byName(strings.TrimLeft(name, "-"), value)...)
		}
	}
	return append(found, InText(strings.Join(words, " "))...)
}

// InText finds the credentials in a text, such as a command line or JSON.
func InText(s string) (found []Found) {
	for _, pattern := range assignments {
		for _, groups := range pattern.FindAllStringSubmatch(s, -1) {
			found = append(found, byName(groups[1], cmp.Or(groups[2:]...))...)
		}
	}
	for _, pattern := range places {
		for _, groups := range pattern.FindAllStringSubmatch(s, -1) {
			if isPlain(groups[1]) {
				found = append(found, Found{Value: groups[1]})
			}
		}
	}
	for _, groups := range basicLogin.FindAllStringSubmatch(s, -1) {
		login, err := base64.StdEncoding.DecodeString(groups[1])
		if _, password, isLogin := strings.Cut(string(login), ":"); err == nil && isLogin {
			found = append(found, Found{Value: groups[1]}, Found{Value: password})
		}
	}
	return append(found, byForm(s)...)
}

func byForm(s string) (found []Found) {
	for _, groups := range knownForm.FindAllStringSubmatch(s, -1) {
		// A folder may well be called hf_models_of_the_search_team.
		if groups[1] == "" || longRun.MatchString(groups[2]) {
			found = append(found, Found{Value: groups[2]})
		}
	}
	for _, groups := range privateKey.FindAllStringSubmatch(s, -1) {
		for line := range strings.FieldsSeq(groups[1]) {
			found = append(found, Found{Value: line})
		}
	}
	return found
}

// IsCertainlyIn reports whether a text holds what can only be an issued token.
func IsCertainlyIn(s string) bool {
	return slices.ContainsFunc(byForm(s), func(found Found) bool { return longRun.MatchString(found.Value) })
}

func byName(name, value string) []Found {
	value = scheme.ReplaceAllString(strings.TrimSpace(value), "")
	snake := snakeCase(name)
	var counts bool
	switch {
	case innocentName.MatchString(snake):
	case certainName.MatchString(snake):
		counts = true
	case likelyName.MatchString(snake):
		// SERVICE_KEY=open is a credential, and prompt_key: question is not.
		counts = name == strings.ToUpper(name) || !identifier.MatchString(value)
	case possibleName.MatchString(snake):
		counts = longRun.MatchString(value)
	}
	if counts && isPlain(value) {
		return []Found{{name, value}}
	}
	return nil
}

func snakeCase(name string) string {
	return strings.ToLower(strings.ReplaceAll(camelHump.ReplaceAllString(name, "${1}_$2"), "-", "_"))
}

func isPlain(value string) bool {
	return (!innocentValue.MatchString(value) || isRandom(value)) && !strings.Contains(value, "${"+vars.SecretPrefix)
}

// isRandom tells random base64 from words, paths and hashes. In the first, about 3 letters in 5 differ in kind from the
// one before (upper case, lower case or digit), in long runs of both cases.
func isRandom(value string) bool {
	if !base64Text.MatchString(value) {
		return false
	}
	var letters, changes int
	for _, run := range longRun.FindAllString(value, -1) {
		if run == strings.ToLower(run) || run == strings.ToUpper(run) {
			continue
		}
		letters += len(run)
		for i := 1; i < len(run); i++ {
			// In ASCII, the top three bits are the kind.
			if run[i]>>5 != run[i-1]>>5 {
				changes++
			}
		}
	}
	return 5*letters >= 2*len(value) && 5*changes >= 2*letters
}

// Hide returns a text, such as a command line, without the credentials in it.
func Hide(s string) string {
	found := Set{}
	found.Add(InText(s)...)
	return NewMasker(found).Mask(s)
}
