package setting

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Tree is the processes that one command has led to.
type Tree struct {
	// Images has parents before their children.
	Images []process.Image
	// Untitled holds what some of them were during the start-up, by process id.
	Untitled map[int]process.Image
	// Readable is unset where some could not be read.
	Readable bool
	// CommandFiles are those that the plan's own command names, such as a wrapper that has since replaced itself.
	CommandFiles []string
	// ListensOutside is set where none of the processes holds the server's port.
	ListensOutside bool
}

var (
	// A wrapper's own environment is that from before it changed anything.
	wrappers = []string{
		"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "busybox", "timeout", "time", "flock", "sleep", "tee", "cat",
		"tail",
	}
	containerClients = []string{"docker", "docker-compose", "podman", "nerdctl", "kubectl", "ctr"}
	// Every shell sets these anew.
	shellVariables = []string{"_", "SHLVL", "PWD", "OLDPWD"}
	assignment     = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	// The command lines of Python's helper processes hold only descriptors and process ids.
	pythonHelper = regexp.MustCompile(`from multiprocessing\.|_inductor/compile_worker`)
)

func program(image process.Image) string { return filepath.Base(image.Executable) }

func isContainerClient(image process.Image) bool {
	// The kernel runs a script as its interpreter, with the script's path next.
	return slices.ContainsFunc(append([]string{image.Executable}, image.Arguments[:min(2, len(image.Arguments))]...),
		func(word string) bool { return slices.Contains(containerClients, filepath.Base(word)) })
}

// isRetitled holds after setproctitle, which writes one word over the arguments and the environment.
func isRetitled(image process.Image) bool {
	return len(image.Arguments) == 1 && strings.Contains(image.Arguments[0], ":")
}

// AddTree adds the arguments, environment, packages and libraries of all the processes.
func (l *List) AddTree(tree Tree) {
	servers := slices.DeleteFunc(slices.Clone(tree.Images), func(image process.Image) bool {
		return slices.Contains(wrappers, program(image)) && !isContainerClient(image)
	})
	tree.restoreTitled(servers)
	l.unseen = unseenIn(tree, servers)
	for _, path := range tree.CommandFiles {
		if isScript(path) {
			l.addScript(path)
		}
	}
	for _, image := range servers {
		if !isRetitled(image) && !pythonHelper.MatchString(strings.Join(image.Arguments, " ")) {
			l.addArguments(image)
			l.addEnvironment(image)
		}
	}
	if l.unseen != pb.Unseen_UNSEEN_CONTAINER {
		l.addPackages(servers)
		l.addLibraries(servers)
	}
}

// restoreTitled gives back the arguments and the environment of the servers that a wrapper or the agent started. Those
// of their workers only follow from them.
func (t Tree) restoreTitled(servers []process.Image) {
	for i, image := range servers {
		earlier := t.Untitled[image.PID]
		isWorker := slices.ContainsFunc(servers, func(other process.Image) bool { return other.PID == image.Parent })
		if isRetitled(image) && !isWorker && earlier.Executable == image.Executable {
			servers[i].Arguments = earlier.Arguments
			servers[i].Environment = earlier.Environment
		}
	}
}

func unseenIn(tree Tree, servers []process.Image) pb.Unseen {
	switch {
	case slices.ContainsFunc(servers, isContainerClient):
		return pb.Unseen_UNSEEN_CONTAINER
	case !tree.Readable:
		return pb.Unseen_UNSEEN_UNREADABLE
	case tree.ListensOutside:
		return pb.Unseen_UNSEEN_CONTAINER
	case len(servers) > 0 && isRetitled(servers[0]):
		return pb.Unseen_UNSEEN_RETITLED
	}
	return pb.Unseen_UNSEEN_UNSPECIFIED
}

func (l *List) addEnvironment(image process.Image) {
	for name, text := range environment(image) {
		if !slices.Contains(shellVariables, name) && !strings.HasPrefix(name, process.MarkerPrefix) {
			l.add(envKind, name, value{text: text})
		}
	}
	// taskset and nice replace themselves with the server, and leave only their effect.
	l.add(envKind, "CPUs allowed", value{text: strconv.Itoa(image.CPUs)})
	l.add(envKind, "nice", value{text: strconv.Itoa(image.Nice)})
}

func environment(image process.Image) map[string]string {
	variables := map[string]string{}
	for _, entry := range image.Environment {
		if groups := assignment.FindStringSubmatch(entry); groups != nil {
			variables[groups[1]] = groups[2]
		}
	}
	return variables
}
