package plans

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxRoles     = 32
	maxProcesses = 512
	maxPortRun   = 512
)

var (
	// A role's name is part of the names of logs and of variables. One case suits every file system.
	roleName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	// reservedRoleNames begin variables, or the name of a node's log.
	reservedRoleNames = []string{"node", "leader", "port", "secret", "each", "join"}
	// mergedRoleKeys hold mappings, to which an arm's role adds. Any other key of it replaces the default.
	mergedRoleKeys = []string{"env", "labels", "counters", "ports"}
)

// writtenRoles lays an arm's roles over those under server, key by key.
func (l *loader) writtenRoles(own, defaults *serverSpec) *decoder.Node {
	key := func(name string, under, over *decoder.Node) *decoder.Node {
		if !slices.Contains(mergedRoleKeys, name) {
			return over
		}
		return l.Overlay(under, over, func(_ string, _, over *decoder.Node) *decoder.Node { return over })
	}
	role := func(_ string, under, over *decoder.Node) *decoder.Node { return l.Overlay(under, over, key) }
	switch {
	case !l.Given(&defaults.Roles):
		return l.Resolve(l.Origin(&own.Roles))
	case !l.Given(&own.Roles):
		return l.Resolve(l.Origin(&defaults.Roles))
	}
	return l.Overlay(l.Origin(&defaults.Roles), l.Origin(&own.Roles), role)
}

// expandRoles gives an arm its roles, and checks them alone and together.
func (l *loader) expandRoles(written *decoder.Node, arm *pb.Arm) {
	if !l.Expect(written, decoder.Mapping, "a mapping of names to roles") {
		return
	}
	if len(written.Keys) == 0 || len(written.Keys) > maxRoles {
		l.FaultAt(written, "an arm has from 1 to %d roles, and this one has %d", maxRoles, len(written.Keys))
		return
	}
	specs := make([]roleSpec, len(written.Keys))
	for i, name := range written.Keys {
		l.checkRoleName(name)
		l.Decode(written.Items[i], &specs[i])
		arm.Roles = append(arm.Roles, l.expandRole(name.Text, &specs[i], arm))
	}
	for i, role := range arm.Roles {
		l.checkAfter(&specs[i], arm)
		l.checkCountedCanStart(&specs[i], role, arm)
		l.checkPortRuns(&specs[i], role, arm)
		l.checkVariables(arm, vars.InRole(role), written.Items[i])
	}
	l.checkOneServes(written, specs)
	l.checkNoCycle(specs, arm)
	l.countProcesses(written, arm)
}

func (l *loader) checkRoleName(name *decoder.Node) {
	switch {
	case !roleName.MatchString(name.Text):
		l.FaultAt(name, "a role's name is a small letter, then up to 31 of a-z, 0-9, _ and -; found %q",
			text.Clip(name.Text, 60))
	case slices.Contains(reservedRoleNames, name.Text):
		l.FaultAt(name, "a role cannot be named %s, which has a meaning in variables or the names of logs", name.Text)
	}
}

func (l *loader) expandRole(name string, spec *roleSpec, arm *pb.Arm) *pb.ArmRole {
	role := copyTagged(spec, &pb.ArmRole{Name: name})
	role.Replicas = cmp.Or(role.Replicas, 1)
	role.Nodes = cmp.Or(role.Nodes, 1)
	role.Engine = unlessAuto(string(spec.Engine))
	role.Ready = l.expandReadiness(spec, role, arm)
	if !l.Given(&spec.Command) {
		l.Lacks(spec, "role %s needs a command", name)
	}
	// With nodes: 1 it may come from a matrix, whose other arms have followers.
	if !l.Given(&spec.Nodes) {
		l.forbid("follower_command is for ranks above 0, so the role needs nodes", &spec.FollowerCommand)
	}
	l.checkEnv(&spec.Env)
	l.checkMetrics(spec.Metrics)
	l.checkCounterKeys(&spec.Counters)
	for label, value := range role.Labels {
		if placed, ok := l.schedule.Placement.Labels[label]; ok && placed != value {
			l.FaultAtKey(&spec.Labels, label, "the placement asks every agent for %s=%s, so none can have %s=%s",
				label, placed, label, value)
		}
	}
	for _, device := range visibleDevices {
		if _, chosen := envOf(role, arm)[device]; chosen && role.Gpus > 0 {
			l.Fault(&spec.GPUs, "role %s has gpus, so the agent sets its %s; take that out of env", name, device)
		}
	}
	return role
}

// envOf is what the plan sets for a role's processes.
func envOf(role *pb.ArmRole, arm *pb.Arm) map[string]string {
	env := map[string]string{}
	maps.Copy(env, arm.Env)
	maps.Copy(env, role.Env)
	return env
}

func (l *loader) checkAfter(spec *roleSpec, arm *pb.Arm) {
	for i, earlier := range spec.After {
		if err := roles.CheckKnown(arm, earlier); err != nil {
			l.Fault(&spec.After[i], "%v", err)
		}
	}
}

// checkPortRuns refuses a run that nothing uses: the port that was meant would get none, and collide.
func (l *loader) checkPortRuns(spec *roleSpec, role *pb.ArmRole, arm *pb.Arm) {
	used := roles.PortsNamed(arm, role)
	for name, length := range spec.Ports {
		switch {
		case !vars.IsPort(name):
			l.FaultAtKey(&spec.Ports, name, "expected port or port.NAME, found %q", text.Clip(name, 60))
		case !slices.Contains(used, name):
			l.FaultAtKey(&spec.Ports, name, "role %s never uses ${%s}%s", role.Name, name, l.Suggest(name, used))
		case length < 1 || length > maxPortRun:
			l.FaultAtKey(&spec.Ports, name, "a run has from 1 to %d ports", maxPortRun)
		}
	}
}

func (l *loader) checkOneServes(written *decoder.Node, specs []roleSpec) {
	serving := ""
	for i := range specs {
		switch spec := &specs[i]; {
		case l.isWrong(spec) || l.isWrong(&spec.Serves):
			return
		case spec.Serves && serving != "":
			l.Fault(&spec.Serves, "roles %s and %s both have serves: true, and only one can take the load",
				serving, written.Keys[i].Text)
		case spec.Serves:
			serving = written.Keys[i].Text
		}
	}
	if serving == "" {
		l.FaultAt(written, "no role serves; give serves: true to the one that takes the load")
	}
}

func (l *loader) checkNoCycle(specs []roleSpec, arm *pb.Arm) {
	if cycle := roles.Cycle(arm); cycle != nil {
		first := &specs[slices.Index(roles.Names(arm), cycle[0])]
		l.Fault(&first.After, "after has a cycle, so none of it could start: %s", strings.Join(cycle, " after "))
	}
}

// countProcesses gives the arm the GPUs of all its processes, which figures for each GPU are divided by.
func (l *loader) countProcesses(written *decoder.Node, arm *pb.Arm) {
	var processes uint32
	arm.Gpus = 0
	for _, role := range arm.Roles {
		processes += role.Replicas * role.Nodes
		arm.Gpus += role.Replicas * role.Nodes * role.Gpus
	}
	if processes > maxProcesses {
		l.FaultAt(written, "an arm has at most %d processes, and this one has %d", maxProcesses, processes)
	}
}

// checkVariables checks those of a deployment among the names, and looks in the written nodes for where each stands.
func (l *loader) checkVariables(arm *pb.Arm, names []string, written ...*decoder.Node) {
	for _, name := range names {
		if !vars.OfDeployment(name) {
			continue
		}
		shown := text.Clip(vars.Reference(name), 80)
		switch {
		case len(arm.Roles) > 0:
			if err := roles.CheckVariable(arm, name); err != nil {
				l.FaultAt(l.placeOf(name, written), "%s: %v", shown, err)
			}
		case name != vars.Host:
			l.FaultAt(l.placeOf(name, written), "unknown variable %s: the plan's vars lack it, and the arm has no "+
				"roles (write $${ for a literal ${)", shown)
		case arm.Url != "":
			l.FaultAt(l.placeOf(name, written), "${host} is the address of an arm's process, and an arm with a url "+
				"has none; give the plan's vars a host")
		}
	}
}

// placeOf finds the first text that refers to a variable. The plan's own variables may have brought it in.
func (l *loader) placeOf(name string, written []*decoder.Node) *decoder.Node {
	for _, n := range append(written, l.root.Get("vars")) {
		if found := n.Referring(name); found != nil {
			return found
		}
	}
	return written[0]
}
