package document

import (
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Role is one kind of process of an arm, as its plan has it.
type Role struct {
	Name     string `json:"name"`
	Replicas uint32 `json:"replicas"`
	Nodes    uint32 `json:"nodes"`
	// GPUs is for each process.
	GPUs            uint32            `json:"gpus"`
	Serves          bool              `json:"serves"`
	Command         []string          `json:"command"`
	FollowerCommand []string          `json:"follower_command,omitempty"`
	Env             map[string]string `json:"env,omitempty"`
	Dir             string            `json:"dir,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
}

// RolesOf lists the roles that a plan gives an arm.
func RolesOf(arm *pb.Arm) (roles []Role) {
	for _, r := range arm.Roles {
		roles = append(roles, Role{
			Name: r.Name, Replicas: r.Replicas, Nodes: r.Nodes, GPUs: r.Gpus, Serves: r.Serves,
			Command: r.Command, FollowerCommand: r.FollowerCommand, Env: r.Env, Dir: r.Dir, Labels: r.Labels,
		})
	}
	return roles
}

// Size reads like 2 replicas × 2 nodes × 8 GPUs.
func (r Role) Size() string {
	factors := []string{text.Count(r.Replicas, "replica")}
	if r.Nodes > 1 {
		factors = append(factors, text.Count(r.Nodes, "node"))
	}
	if r.GPUs > 0 {
		factors = append(factors, text.Count(r.GPUs, "GPU"))
	}
	return strings.Join(factors, " × ")
}
