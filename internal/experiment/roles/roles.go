// Package roles describes an arm as a deployment: its processes and their names (roles.go), and the variables by which
// they find each other (variables.go).
package roles

import (
	"fmt"
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Server is the one role of a plain arm that runs on a gang.
const Server = "server"

// UsedBy reports whether a schedule's servers run as roles on a gang's nodes. Its plain arms then do so too.
func UsedBy(schedule *pb.Schedule) bool {
	hasRoles := func(arm *pb.Arm) bool { return len(arm.Roles) > 0 }
	return schedule.Placement.GetClientApart() || slices.ContainsFunc(schedule.Arms, hasRoles)
}

// Of lists an arm's roles. A plain command is one role, in which no gpus means all those of its node. A url has none.
func Of(arm *pb.Arm) []*pb.ArmRole {
	if len(arm.Command) == 0 {
		return arm.Roles
	}
	return []*pb.ArmRole{{Name: Server, Replicas: 1, Nodes: 1, Gpus: arm.Gpus, Command: arm.Command, Serves: true}}
}

// Find returns an arm's role of that name, or nil.
func Find(arm *pb.Arm, name string) *pb.ArmRole {
	return findRole(arm, func(role *pb.ArmRole) bool { return role.Name == name })
}

// Serving returns the role that takes the load, or nil for an arm with a url.
func Serving(arm *pb.Arm) *pb.ArmRole { return findRole(arm, (*pb.ArmRole).GetServes) }

func findRole(arm *pb.Arm, matches func(*pb.ArmRole) bool) *pb.ArmRole {
	all := Of(arm)
	if at := slices.IndexFunc(all, matches); at >= 0 {
		return all[at]
	}
	return nil
}

// Command is what one rank of a role runs.
func Command(role *pb.ArmRole, rank uint32) []string {
	if rank > 0 && len(role.FollowerCommand) > 0 {
		return role.FollowerCommand
	}
	return role.Command
}

// Process is any message that names one rank of one replica.
type Process interface {
	GetRole() string
	GetReplica() uint32
	GetRank() uint32
}

// Name is prefill/0 for rank 0 of a role's first replica, and prefill/0.1 for its rank 1.
func Name(p Process) string {
	if p.GetRank() == 0 {
		return fmt.Sprintf("%s/%d", p.GetRole(), p.GetReplica())
	}
	return fmt.Sprintf("%s/%d.%d", p.GetRole(), p.GetReplica(), p.GetRank())
}

// Processes lists an arm's by role, replica and rank, with no place yet.
func Processes(arm *pb.Arm) []*pb.ProcessPlace {
	var processes []*pb.ProcessPlace
	for _, role := range Of(arm) {
		for replica := range role.Replicas {
			for rank := range role.Nodes {
				processes = append(processes, &pb.ProcessPlace{Role: role.Name, Replica: replica, Rank: rank})
			}
		}
	}
	return processes
}

// ProcessLog names the log of one process of a launch, such as 2-b/prefill/0.
func ProcessLog(launch, process string) string { return launch + "/" + process }

// NodeLog names the log of a build, or of a launch's setup, hooks and teardown, on one of a gang's nodes: 2-b on the
// leader's, and 2-b/node/1 on the next.
func NodeLog(launchOrBuild string, node int) string {
	if node == 0 {
		return launchOrBuild
	}
	return fmt.Sprintf("%s/node/%d", launchOrBuild, node)
}

// Replica is how the client reaches one replica of a launch.
type Replica struct {
	// Name is that of its rank 0.
	Name string
	Role *pb.ArmRole
	// URL is that of its ${port}, on which it need not listen.
	URL string
	// Metrics are the role's, as URLs.
	Metrics []string
}
