package launch

import (
	"time"

	"github.com/orchestrator/orchestrator/internal/process"
)

// CPUTime is how much the server's processes have taken, if that is known. They are listed once, which takes long.
func (l *Launch) CPUTime() (time.Duration, bool) {
	if len(l.spec.Command) == 0 {
		return 0, false
	}
	if l.tree == nil {
		l.tree = l.process.Tree()
	}
	return process.CPUTime(l.tree)
}
