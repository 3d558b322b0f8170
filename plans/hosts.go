package plans

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The warnings here are of processes that are unlikely to find each other. A command's meaning is the engine's, so none
// of them is a fault.

const clientApart = "apart"

// placeClient keeps the client apart only where there is a server to be apart from.
func (l *loader) placeClient(spec *planSpec) {
	if spec.Placement.Client != clientApart {
		return
	}
	for _, arm := range l.schedule.Arms {
		switch {
		case experiment.IsLocal(arm):
			l.schedule.Placement.ClientApart = true
		case experiment.IsLaunched(arm):
			l.warn("arm %s has a url, so its setup runs on the client's host in spite of client: apart", arm.Name)
		}
	}
}

func (l *loader) warnOfAddresses() {
	apart := l.schedule.Placement.ClientApart
	for _, arm := range l.schedule.Arms {
		spans := slices.ContainsFunc(arm.Roles, func(role *pb.ArmRole) bool { return role.Nodes > 1 })
		for _, role := range roles.Of(arm) {
			who := "arm " + arm.Name
			if len(arm.Roles) > 0 {
				who = "role " + role.Name
				l.warnOfPorts(role, arm)
			}
			if (apart || spans) && usesOwnPort(role, arm) && !listensOutside(role, arm) {
				l.warnOnce("%s uses neither ${host} nor 0.0.0.0, and other hosts must reach it; most servers then "+
					"listen only on loopback", who)
			}
			if role.Nodes > 1 && len(role.FollowerCommand) == 0 && !knowsItsRank(role, arm) {
				l.warnOnce("%s spans nodes and uses neither ${rank} nor a follower_command, so every rank would "+
					"start alike", who)
			}
		}
	}
}

func listensOutside(role *pb.ArmRole, arm *pb.Arm) bool {
	env := envOf(role, arm)
	all := strings.Join(slices.Concat(role.Command, slices.Collect(maps.Values(env))), " ")
	return strings.Contains(all, "0.0.0.0") || usesAny(role.Command, env, vars.Host, vars.URL)
}

func knowsItsRank(role *pb.ArmRole, arm *pb.Arm) bool {
	return usesAny(role.Command, envOf(role, arm), vars.Rank, vars.StartRank)
}

func (l *loader) warnOfPorts(role *pb.ArmRole, arm *pb.Arm) {
	askedOnPort := role.Ready.GetTcp() || strings.HasPrefix(role.Ready.GetPage(), "/")
	if (role.Serves || askedOnPort) && !usesOwnPort(role, arm) {
		l.warnOnce("role %s never uses ${port}, and that is where the agent will look for it", role.Name)
	}
	for _, name := range roles.PortsOnlyListed(arm, role) {
		l.warnOnce("a list of role %s has {%s}, and the role never uses ${%[2]s}, so nothing will listen there",
			role.Name, name)
	}
}

// warnOfHiddenVariables is for a plan's own ${rank}, such as an adapter's, which a role would take for its process's.
// A plan's ${nodes} is usually what it gives to nodes.
func (l *loader) warnOfHiddenVariables(arm *pb.Arm, used map[string]bool) {
	for _, name := range vars.ProcessNames {
		if len(arm.Roles) > 0 && used[name] && l.Declared(name) && name != vars.Nodes {
			l.warnOnce("${%s} is the plan's own variable, also in roles; rename it to get each process's", name)
		}
	}
}
