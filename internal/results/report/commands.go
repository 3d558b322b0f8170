package report

import (
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// suggestion says what a command needs in order to work as printed.
type suggestion struct {
	// rewritesReports is set for one that ends in a new result, which should replace the one in the reader's --out.
	rewritesReports bool
	// readsFile is set for one that takes a bundle, and so needs no controller.
	readsFile bool
}

// suggestions holds every command that a report may print, by its first word.
var suggestions = map[string]suggestion{
	"bisect":  {},
	"explain": {readsFile: true},
	"export":  {},
	"extend":  {rewritesReports: true},
	"history": {rewritesReports: true},
	"logs":    {},
	"report":  {},
	"rerun":   {rewritesReports: true},
	"resume":  {rewritesReports: true},
	"watch":   {rewritesReports: true},
}

// SuggestedCommands lists the commands that a report may print.
func SuggestedCommands() []string { return slices.Sorted(maps.Keys(suggestions)) }

// commandFrom spells a command that works where the reader's did. It is empty where none would. The first argument
// names the command, and the second its experiment.
func commandFrom(origin document.Origin, args ...string) string {
	needs, known := suggestions[args[0]]
	switch {
	case !known:
		return ""
	case origin.SourceFile != "" && needs.readsFile:
		return text.ShellWords("orchestrator", args[0], origin.SourceFile)
	case origin.SourceFile != "":
		return ""
	}
	words := slices.Concat([]string{"orchestrator"}, args, origin.Connection)
	if needs.rewritesReports && origin.OutFolder != "" {
		words = append(words, "--out", origin.OutFolder)
	}
	return text.ShellWords(words...)
}

// command spells one about this experiment.
func (r result) command(name string, flags ...string) string {
	if r.ID == "" && r.SourceFile == "" {
		return ""
	}
	return commandFrom(r.Origin, slices.Concat([]string{name, r.ID}, flags)...)
}
