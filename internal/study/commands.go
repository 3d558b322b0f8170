package study

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// examplePort stands for ${port} in a command to paste.
const examplePort = "8000"

// commandsOf spells all that an agent runs for an arm, since the winning value may be in any of it.
func commandsOf(arm *pb.Arm) document.Commands {
	// A subshell leaves the next line in the folder where this one began.
	hook := func(words []string) string {
		if len(words) == 0 || arm.Dir == "" {
			return shellLine(words, arm.Env, "")
		}
		return "(" + shellLine(words, arm.Env, arm.Dir) + ")"
	}
	commands := document.Commands{
		Setup: hook(arm.Setup), Command: shellLine(arm.Command, arm.Env, arm.Dir), Teardown: hook(arm.Teardown),
		BeforePhase: hook(arm.BeforePhase), AfterPhase: hook(arm.AfterPhase),
	}
	if len(arm.Teardown) > 0 {
		commands.Command = hook(arm.Command)
	}
	if len(arm.Build) > 0 {
		build := shellLine(arm.Build, vars.WithoutThoseOfLaunch(arm.Env), vars.Reference(vars.Build))
		commands.Build = vars.Build + "=$(mktemp -d) && (" + build + ")"
	}
	return commands
}

// shellLine spells a command for a user's own shell. What only an agent knows becomes a variable of that shell.
func shellLine(command []string, env map[string]string, dir string) string {
	if len(command) == 0 {
		return ""
	}
	var words []string
	if len(env) > 0 {
		words = append(words, "env")
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, shellWord(name+"="+env[name]))
	}
	for _, word := range command {
		words = append(words, shellWord(word))
	}
	line := strings.Join(words, " ")
	if dir != "" {
		return "cd " + shellWord(dir) + " && " + line
	}
	return line
}

func shellWord(template string) string {
	// No argument can hold this character.
	const fence = "\x00"
	filled := vars.Expand(template, func(name string) string {
		known := map[string]string{vars.Port: examplePort, vars.Orchestrator: "orchestrator", vars.Files: "."}
		return cmp.Or(known[name], fence+name+fence)
	})
	var word strings.Builder
	for i, piece := range strings.Split(filled, fence) {
		switch {
		case i%2 == 1:
			name := strings.NewReplacer(vars.SecretPrefix, "", ".", "_", "-", "_").Replace(piece)
			word.WriteString(`"${` + name + `:?}"`)
		case piece != "" || filled == "":
			word.WriteString(text.ShellWords(piece))
		}
	}
	return word.String()
}
