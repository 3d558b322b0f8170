package deploy

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// View fills in, for the client, the addresses of a launch whose arm runs as roles.
type View struct {
	Site      Site
	Arm       *pb.Arm
	LaunchID  string
	Addresses []*pb.ProcessAddress
}

func (v View) filler(self *pb.ProcessAddress) *filler {
	f := v.Site.newFiller(v.LaunchID)
	f.scope = &roles.Scope{Arm: v.Arm, Addresses: v.Addresses, Self: self}
	return f
}

// Endpoints is the arm with its addresses and keys filled in. The nodes have filled in the same variables without fail.
func (v View) Endpoints() *pb.Arm {
	f := v.filler(ServingAddress(v.Arm, v.Addresses))
	f.arm = proto.CloneOf(v.Arm)
	f.fillAddresses(v.Arm, vars.Reference(urlVariable))
	return f.arm
}

// Text fills in a text with the variables of a process.
func (v View) Text(self *pb.ProcessAddress, text string) string {
	return v.filler(self).fillAndReveal(text)
}

// URL is Text for a URL, or for a path on the process's port.
func (v View) URL(self *pb.ProcessAddress, page string) string {
	if strings.HasPrefix(page, "/") {
		return roles.URL(self) + v.Text(self, page)
	}
	return v.Text(self, page)
}

// Replicas lists them in the order of their roles.
func (v View) Replicas() (replicas []roles.Replica) {
	for _, self := range v.Addresses {
		if self.Rank > 0 {
			continue
		}
		role := roles.Find(v.Arm, self.Role)
		replicas = append(replicas, roles.Replica{
			Name: roles.Name(self), Role: role, URL: roles.URL(self),
			Metrics: each(role.Metrics, func(page string) string { return v.URL(self, page) }),
		})
	}
	return replicas
}
