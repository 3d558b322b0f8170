package setting

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/process"
)

// argument is a flag with its value, or a word that belongs to no flag.
type argument struct{ name, value string }

var (
	flagForm = regexp.MustCompile(`(?s)^(--[A-Za-z][\w.-]*|-[A-Za-z][\w.]{0,23})(?:=(.*))?$`)
	number   = regexp.MustCompile(`^-?[\d.]+$`)
	// As in docker run -e NAME=value.
	passedVariable = regexp.MustCompile(`(?s)^([A-Z][A-Z\d_]*)=(.*)$`)
)

func (l *List) addArguments(image process.Image) {
	l.add(argumentKind, document.ExecutableSetting, value{text: program(image)})
	for _, a := range parseArguments(image.Arguments[min(1, len(image.Arguments)):]) {
		if groups := passedVariable.FindStringSubmatch(a.value); groups != nil && !credential.IsNamedAsOne(a.name) {
			l.add(envKind, groups[1], value{text: groups[2]})
		} else {
			l.add(argumentKind, a.name, value{text: a.value, contents: contentsOf(inDir(image.Dir, a.value))})
		}
	}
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
