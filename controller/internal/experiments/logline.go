package experiments

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxLogLineLength = 200

// noteLogLine keeps the last line that says anything, or the last refusal. A piece may go on with its writer's line
// before it.
func noteLogLine(progress *pb.Progress, writer string, piece []byte) {
	rest := ansi.Strip(string(piece))
	if strings.HasPrefix(progress.LastLogLine, experiment.RefusalLead) &&
		!strings.HasPrefix(rest, experiment.RefusalLead) {
		return
	}
	if writer == progress.LastLogWriter && progress.LogLineOpen {
		rest = progress.LastLogLine + rest
		progress.LogLineOpen = false
	}
	for open := true; rest != ""; open = false {
		start := strings.LastIndexAny(rest, "\r\n") + 1
		if line := rest[start:]; strings.TrimSpace(line) != "" {
			progress.LastLogLine = text.Clip(line, maxLogLineLength)
			progress.LastLogWriter = writer
			progress.LogLineOpen = open
			return
		}
		rest = rest[:max(0, start-1)]
	}
}

func clearLogLine(progress *pb.Progress) {
	progress.LastLogLine = ""
	progress.LastLogWriter = ""
}
