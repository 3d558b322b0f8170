package roles

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Names lists the names of an arm's roles.
func Names(arm *pb.Arm) []string {
	var names []string
	for _, role := range Of(arm) {
		names = append(names, role.Name)
	}
	return names
}

// CheckKnown says that an arm has no role of the name, if so.
func CheckKnown(arm *pb.Arm, name string) error {
	if Find(arm, name) != nil {
		return nil
	}
	return fmt.Errorf("unknown role %q%s", text.Clip(name, 60), text.Suggest(name, Names(arm)))
}

// CheckVariable says why no process of an arm with roles could resolve a variable for which vars.OfDeployment holds.
func CheckVariable(arm *pb.Arm, name string) error {
	if ofLeader, ok := strings.CutPrefix(name, leaderPrefix); ok {
		return checkOfProcess(ofLeader)
	}
	if vars.IsList(name) {
		return checkList(arm, name)
	}
	role, kind, dotted := strings.Cut(name, ".")
	if !dotted {
		return checkOfProcess(name)
	}
	if err := CheckKnown(arm, role); err != nil {
		return err
	}
	if kinds := append(slices.Sorted(maps.Keys(listItems)), replicaCount); !slices.Contains(kinds, kind) {
		return fmt.Errorf("a role has %s; for anything else write ${each %s {%s}}",
			strings.Join(kinds, ", "), role, kind)
	}
	return nil
}

func checkList(arm *pb.Arm, name string) error {
	l, ok := parseList(name)
	if !ok {
		return errors.New("a list needs a role and the words to repeat, as in ${each worker --url {url}}")
	}
	if inner := vars.Names(name); len(inner) > 0 {
		return fmt.Errorf("a list cannot hold ${%s}; {url}, {host} and {port} stand for each process's", inner[0])
	}
	if err := CheckKnown(arm, l.role); err != nil {
		return err
	}
	for _, inner := range l.placeholders() {
		if err := checkOfProcess(inner); err != nil {
			return err
		}
	}
	return nil
}

func checkOfProcess(name string) error {
	if slices.Contains(vars.ProcessNames, name) || vars.IsPort(name) {
		return nil
	}
	return fmt.Errorf("a process has no %q; it has port, port.NAME, %s",
		text.Clip(name, 60), strings.Join(vars.ProcessNames, ", "))
}

// WaitsFor lists the roles that must be ready before a role can be, since it starts after them.
func WaitsFor(arm *pb.Arm, name string) []string {
	earlier := slices.Clone(Find(arm, name).GetAfter())
	for i := 0; i < len(earlier); i++ {
		for _, next := range Find(arm, earlier[i]).GetAfter() {
			if !slices.Contains(earlier, next) {
				earlier = append(earlier, next)
			}
		}
	}
	return earlier
}

// Cycle returns roles of which each is after the next, with the first once more at the end, or nil if there are none.
func Cycle(arm *pb.Arm) []string {
	free := map[string]bool{}
	var follow func(path []string, name string) []string
	follow = func(path []string, name string) []string {
		if at := slices.Index(path, name); at >= 0 {
			return append(path[at:], name)
		}
		if free[name] {
			return nil
		}
		for _, earlier := range Find(arm, name).GetAfter() {
			if cycle := follow(append(path, name), earlier); cycle != nil {
				return cycle
			}
		}
		free[name] = true
		return nil
	}
	for _, role := range arm.Roles {
		if cycle := follow(nil, role.Name); cycle != nil {
			return cycle
		}
	}
	return nil
}
