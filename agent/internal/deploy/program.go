package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// CheckPrograms says why the first thing that an arm runs on this host could not be started. Its setup may make all
// that comes later. places are its processes here, if it runs as roles.
func (s Site) CheckPrograms(arm *pb.Arm, places []*pb.ProcessPlace) error {
	if len(places) > 0 {
		return s.checkProcesses(arm, places)
	}
	c, err := s.fill(arm, "")
	if err != nil {
		return err
	}
	defer c.release()
	return c.checkProgram()
}

func (s Site) checkProcesses(arm *pb.Arm, places []*pb.ProcessPlace) error {
	part := s.newPart(PartSpec{Arm: arm, Places: places, Hosts: 1})
	if _, err := part.Fill(unreservedAddresses(arm)); err != nil {
		return err
	}
	if len(arm.Setup) > 0 {
		return part.shared.checkProgram()
	}
	for _, p := range part.processes {
		if err := p.checkProgram(); err != nil {
			return err
		}
	}
	return nil
}

func unreservedAddresses(arm *pb.Arm) (addresses []*pb.ProcessAddress) {
	for _, p := range roles.Processes(arm) {
		addresses = append(addresses, &pb.ProcessAddress{
			Role: p.Role, Replica: p.Replica, Rank: p.Rank, Ports: roles.Ports(arm, roles.Find(arm, p.Role)),
		})
	}
	return addresses
}

func (c *commands) checkProgram() error {
	if err := c.findFirstProgram(); err != nil {
		return fmt.Errorf("%s of arm %s could not start: %w", c.subject, c.arm.Name, err)
	}
	return nil
}

func (c *commands) findFirstProgram() error {
	words := c.spec.Setup
	if len(words) == 0 {
		words = c.spec.Command
	}
	if len(words) == 0 {
		return nil
	}
	dir := c.site.Secrets.Reveal(c.spec.Dir)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	_, err := c.findProgram(words[0])
	return err
}

// findProgram looks where the supervisor will.
func (c *commands) findProgram(word string) (path string, err error) {
	reveal := c.site.Secrets.Reveal
	name := reveal(word)
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = reveal(c.spec.Dir) + "/" + name
		}
		return exec.LookPath(name)
	}
	var searchPath string
	for _, entry := range c.spec.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			searchPath = reveal(value)
		}
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(folder + "/" + name); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
