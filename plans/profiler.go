package plans

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// traceFiles matches what the engines call their traces.
const traceFiles = "*.trace.json*"

// profiled is a server or a role, with the fields that a profile changes.
type profiled struct {
	engine   string
	profiler *string
	commands []*[]string
	env      *map[string]string
}

// profiledIn lists the parts of an arm that run the model.
func profiledIn(arm *pb.Arm, engine string) (parts []profiled) {
	if len(arm.Roles) == 0 {
		return []profiled{{engine, &arm.Profiler, []*[]string{&arm.Command}, &arm.Env}}
	}
	for _, role := range arm.Roles {
		// A router's engine is only the dialect that it passes on.
		isEngine := role.Gpus > 0 || role.Engine != "" && !role.Serves || len(arm.Roles) == 1
		if isEngine {
			commands := []*[]string{&role.Command, &role.FollowerCommand}
			parts = append(parts, profiled{cmp.Or(role.Engine, engine), &role.Profiler, commands, &role.Env})
		}
	}
	return parts
}

func profileArm(arm *pb.Arm, engine string, p *pb.Profile) error {
	parts := profiledIn(arm, engine)
	if len(parts) == 0 {
		return errors.New("no role is known to run the model; give the workers gpus or an engine in the plan")
	}
	for _, part := range parts {
		profiler, has := dialect.ProfilerOf(part.engine)
		if !has {
			return fmt.Errorf("its engine, %s, has no profiler that this can start, as %s have",
				part.engine, strings.Join(dialect.Profiled(), " and "))
		}
		*part.profiler = part.engine
		if err := part.switchOn(arm, profiler, p); err != nil {
			return err
		}
	}
	arm.Artifacts = []string{cmp.Or(p.TraceDir, vars.Reference(vars.Scratch)) + "/" + traceFiles}
	return nil
}

func (part profiled) switchOn(arm *pb.Arm, profiler dialect.Profiler, p *pb.Profile) error {
	added := part.giveKey(arm, profiler, p.AdminKey)
	var flags []string
	switch {
	case p.TraceDir != "":
	case len(*part.commands[0]) == 0:
		return fmt.Errorf("its server was not launched by the plan; start it with %s, "+
			"and give that folder, as the agent sees it, as --trace-dir", howToSwitchOn(profiler))
	case profiler.FolderVariable != "":
		added[profiler.FolderVariable] = vars.Reference(vars.Scratch)
	default:
		flags = append(slices.Clone(profiler.Flags), vars.Reference(vars.Scratch))
		added[dialect.ProfilerFlagsVariable] = strings.Join(flags, " ")
	}
	if p.TraceDir == "" {
		added[dialect.TraceFolderVariable] = vars.Reference(vars.Scratch)
	}
	for _, command := range part.commands {
		changed, err := withFlags(intoContainer(*command, added), flags)
		if err != nil {
			return err
		}
		*command = changed
	}
	env := map[string]string{}
	maps.Copy(env, *part.env)
	maps.Copy(env, added)
	*part.env = env
	return nil
}

func howToSwitchOn(profiler dialect.Profiler) string {
	if profiler.FolderVariable != "" {
		return profiler.FolderVariable + "=FOLDER"
	}
	return strings.Join(profiler.Flags, " ") + " FOLDER"
}

// giveKey settles the key of an engine that guards its profiler, and returns the variables that the server needs.
func (part profiled) giveKey(arm *pb.Arm, profiler dialect.Profiler, offered string) map[string]string {
	if profiler.KeyVariable == "" || offered == "" {
		return map[string]string{}
	}
	command := *part.commands[0]
	inEnv := cmp.Or((*part.env)[profiler.KeyVariable], arm.Env[profiler.KeyVariable])
	own := cmp.Or(flagValue(command, profiler.KeyFlag), inEnv)
	switch {
	case !isNewKey(offered):
		arm.ProfilerKey = offered
	case len(command) == 0:
		// A running server would refuse a new one, where it may take the arm's api_key.
		arm.ProfilerKey = own
	default:
		arm.ProfilerKey = cmp.Or(own, arm.ProfilerKey, offered)
	}
	if len(command) == 0 {
		return map[string]string{}
	}
	return map[string]string{profiler.KeyVariable: arm.ProfilerKey}
}

func flagValue(command []string, flag string) (value string) {
	for i, word := range command {
		if rest, joined := strings.CutPrefix(word, flag+"="); joined {
			value = rest
		} else if word == flag && i+1 < len(command) {
			value = command[i+1]
		}
	}
	return value
}

// intoContainer passes variables on to a container that the command starts, with the folder for traces at its own path.
func intoContainer(command []string, env map[string]string) []string {
	run := 1 + slices.IndexFunc(command, func(word string) bool {
		return slices.Contains([]string{"docker", "podman", "nerdctl"}, path.Base(word))
	})
	if run == 0 || run == len(command) || command[run] != "run" {
		return command
	}
	var options []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		options = append(options, "--env", name)
	}
	folder := env[dialect.TraceFolderVariable]
	mount := folder + ":" + folder
	if folder != "" && !slices.ContainsFunc(command, func(word string) bool { return strings.HasSuffix(word, mount) }) {
		options = append(options, "--volume", mount)
	}
	return slices.Insert(slices.Clone(command), run+1, options...)
}

var (
	shellName   = regexp.MustCompile(`^(ba|da|z|k|a)?sh$`)
	shellOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	passesOn    = regexp.MustCompile(`\$\{?[@*]`)
)

// withFlags adds an engine's flags to a command. A script in a file is trusted to pass them on.
func withFlags(command, flags []string) ([]string, error) {
	if len(command) == 0 || len(flags) == 0 {
		return command, nil
	}
	script := inlineScript(command)
	switch {
	case script < 0:
	case strings.Contains(command[script], dialect.ProfilerFlagsVariable):
		return command, nil
	case !passesOn.MatchString(command[script]):
		return nil, fmt.Errorf("its shell script would drop the profiler's flags; in the plan, end the server's "+
			"command with $%s, which is empty in other runs", dialect.ProfilerFlagsVariable)
	case script == len(command)-1:
		// The first word after a script is its name, and no argument.
		flags = slices.Concat([]string{"sh"}, flags)
	}
	return slices.Concat(command, flags), nil
}

// inlineScript finds the word that is a shell's script, as in sh -c SCRIPT, or is negative.
func inlineScript(command []string) int {
	shell := slices.IndexFunc(command, func(word string) bool { return shellName.MatchString(path.Base(word)) })
	for i := shell + 1; shell >= 0 && i+1 < len(command) && strings.HasPrefix(command[i], "-"); i++ {
		if shellOption.MatchString(command[i]) {
			return i + 1
		}
	}
	return -1
}
