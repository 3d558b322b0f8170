package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// CheckProgram says why the first thing that an arm runs could not be started. Its setup may make all that comes later.
func (s Site) CheckProgram(arm *pb.Arm) error {
	c, err := s.fill(arm, "")
	if err != nil {
		return err
	}
	defer c.release()
	words := c.spec.Setup
	if len(words) == 0 {
		words = c.spec.Command
	}
	if len(words) == 0 {
		return nil
	}
	dir := s.Secrets.Reveal(c.spec.Dir)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	_, err = c.findProgram(words[0])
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
