package setting

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
)

// argument is a flag with its value, or a word that belongs to no flag.
type argument struct{ name, value string }

var (
	flagForm   = regexp.MustCompile(`(?s)^(--[A-Za-z][\w.-]*|-[A-Za-z]\w{0,3}(?:\.[\w.-]+)?|-[a-z][a-z_-]+)(?:=(.*))?$`)
	number     = regexp.MustCompile(`^-?[\d.]+$`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)
	// As in docker run -e NAME=value.
	passedVariable = regexp.MustCompile(`(?s)^([A-Z][A-Z\d_]*)=(.*)$`)
)

func (l *List) addArguments(image process.Image) {
	l.add(argumentKind, document.ExecutableSetting, value{text: program(image)})
	for _, a := range parseArguments(openScripts(image.Arguments[min(1, len(image.Arguments)):])) {
		path := workdir.Resolve(image.Dir, a.value)
		switch passed := passedVariable.FindStringSubmatch(a.value); {
		case passed != nil && !credential.IsNamedAsOne(a.name):
			l.add(envKind, passed[1], value{text: passed[2]})
		case strings.HasPrefix(a.name, document.PositionalSetting) && isScript(path):
			l.addScript(path)
		default:
			l.add(argumentKind, a.name, value{text: a.value, contents: contentsOf(path)})
		}
	}
}

func (l *List) addScript(path string) {
	l.add(argumentKind, document.ScriptSetting, value{text: filepath.Base(path), contents: contentsOf(path)})
}

// openScripts splits the text of a sh -c that will run elsewhere, as in a container.
func openScripts(words []string) (opened []string) {
	for at, word := range words {
		if at >= 2 && slices.Contains(wrappers, filepath.Base(words[at-2])) && scriptFlag.MatchString(words[at-1]) {
			if inner, err := shellquote.Split(word); err == nil {
				opened = append(opened[:len(opened)-1], inner...)
				continue
			}
		}
		opened = append(opened, word)
	}
	return opened
}

// parseArguments knows no program's flags. It gives a flag the word after it, and further words where all are numbers,
// or where the flag is one for credentials, of which vLLM's --api-key takes several.
func parseArguments(words []string) (parsed []argument) {
	positionals := 0
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		groups := flagForm.FindStringSubmatch(word)
		if groups == nil {
			positionals++
			parsed = append(parsed, argument{fmt.Sprintf("%s %d", document.PositionalSetting, positionals), word})
			continue
		}
		// The engines take either spelling.
		flag := argument{strings.ReplaceAll(groups[1], "_", "-"), groups[2]}
		if !strings.Contains(word, "=") {
			count := countValues(flag.name, words)
			flag.value = strings.Join(words[:count], " ")
			if count == 0 {
				flag.value = document.Switch
			}
			words = words[count:]
		}
		parsed = append(parsed, flag)
	}
	return parsed
}

func countValues(flag string, words []string) int {
	takesAll := credential.IsNamedAsOne(flag)
	for at, word := range words {
		goesOn := at == 0 || takesAll || number.MatchString(words[0]) && number.MatchString(word)
		isFlag := flagForm.MatchString(word) && (!takesAll || at > 0 || strings.HasPrefix(word, "--"))
		if isFlag || !goesOn {
			return at
		}
	}
	return len(words)
}
