package deploy

import (
	"cmp"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	hostVariable = "host"
	urlVariable  = "url"
)

// fill reserves ports and fills in variables, for a server at an address. The caller must call stop or release.
func (s Site) fill(arm *pb.Arm, address string) (*commands, error) {
	f := s.newFiller(NewLaunchID())
	f.fillArm(arm, address)
	if f.err != nil {
		f.release()
		return nil, f.err
	}
	return f.commands, nil
}

// NewLaunchID returns a value for ${launch_id}.
func NewLaunchID() string { return strings.ToLower(rand.Text()) }

func (s Site) newFiller(launchID string) *filler {
	return &filler{commands: &commands{
		site: s, subject: "the server", record: &pb.Launch{UnixUs: time.Now().UnixMicro(), LaunchId: launchID},
		ports: map[string]*port{}, portCloseTimeout: 10 * time.Second, artifactShare: artifactShare{hosts: 1},
	}}
}

// filler fills in every variable but the secrets, which stay as references until they are used.
type filler struct {
	*commands
	// scope is set for an arm that runs as roles.
	scope *roles.Scope
	// err is the first failure.
	err error
}

func (f *filler) fillArm(arm *pb.Arm, address string) {
	f.arm = proto.CloneOf(arm)
	if f.scope != nil && len(f.scope.Arm.Roles) > 0 {
		f.processName = roles.Name(f.scope.Self)
	}
	f.fillCommands(arm)
	f.fillEnvironment(arm)
	f.fillAddresses(arm, address)
}

func (f *filler) fillCommands(arm *pb.Arm) {
	f.spec = process.Spec{
		Setup: f.fillWords(arm.Setup), Command: f.fillWords(arm.Command), Teardown: f.fillWords(arm.Teardown),
		Dir:         workdir.Resolve(escape(f.site.Dir), f.fill(arm.Dir)),
		StopTimeout: time.Duration(arm.StopTimeoutUs) * time.Microsecond,
	}
	f.beforePhase = f.fillWords(arm.BeforePhase)
	f.afterPhase = f.fillWords(arm.AfterPhase)
	f.artifacts = each(arm.Artifacts, f.fill)
	f.record.Command = each(f.spec.Command, shown)
}

func (f *filler) fillEnvironment(arm *pb.Arm) {
	added := f.site.gpuEnvironment()
	if arm.FreshTuning {
		maps.Copy(added, freshTuning(arm.Env))
	}
	maps.Copy(added, arm.Env)
	f.spec.Env = each(f.site.Secrets.Environ(), escape)
	f.record.Env = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		value := f.fill(added[name])
		f.spec.Env = append(f.spec.Env, name+"="+value)
		f.record.Env[name] = shown(value)
	}
}

func (f *filler) fillAddresses(arm *pb.Arm, address string) {
	f.shownAddress = shown(f.fill(address))
	f.arm.Url = f.fillAndReveal(address)
	f.arm.Metrics = each(arm.Metrics, f.fillAndReveal)
	f.arm.Ready = f.fillAndReveal(arm.Ready)
	f.arm.ApiKey = f.fillAndReveal(arm.ApiKey)
	f.arm.ProfilerKey = f.fillAndReveal(arm.ProfilerKey)
	for _, name := range slices.Sorted(maps.Keys(arm.Headers)) {
		f.arm.Headers[name] = f.fillAndReveal(arm.Headers[name])
	}
	if arm.CaFile != "" {
		f.arm.CaFile = filepath.Join(f.site.Files, arm.CaFile)
	}
}

func (f *filler) fillAndReveal(text string) string { return f.site.Secrets.Reveal(f.fill(text)) }

// fillWords makes several words of one that is a list and nothing else.
func (f *filler) fillWords(words []string) (filled []string) {
	for _, word := range words {
		if names := vars.Names(word); len(names) == 1 && word == vars.Reference(names[0]) {
			filled = append(filled, f.words(names[0])...)
		} else {
			filled = append(filled, f.fill(word))
		}
	}
	return filled
}

func (f *filler) fill(text string) string {
	return vars.ExpandPartly(text, func(name string) string { return strings.Join(f.words(name), " ") })
}

func (f *filler) words(name string) []string {
	if f.scope != nil {
		words, err := f.scope.Resolve(name)
		f.err = cmp.Or(f.err, err)
		if len(words) > 0 {
			return words
		}
	}
	value, err := f.variable(name)
	f.err = cmp.Or(f.err, err)
	return []string{value}
}

func (f *filler) variable(name string) (string, error) {
	switch {
	case name == vars.GPUs:
		return gpu.Indices(f.site.GPUs), nil
	case name == hostVariable:
		return Loopback, nil
	case name == urlVariable:
		port, err := f.variable(vars.Port)
		return "http://" + Loopback + ":" + port, err
	case name == vars.LaunchID:
		return f.record.LaunchId, nil
	case name == vars.Files:
		return escape(f.site.Files), nil
	case name == vars.Scratch:
		return escape(f.scratch()), nil
	case name == vars.Build:
		return escape(f.site.BuildDir), nil
	case name == vars.Orchestrator:
		path, err := os.Executable()
		return escape(path), err
	case strings.HasPrefix(name, vars.SecretPrefix), name == vars.Lane, name == vars.Phase:
		return vars.Reference(name), nil
	}
	// Every other name that a plan lets through is a port's.
	if _, ok := f.ports[name]; !ok {
		reserved, err := reservePorts(Loopback, 1)
		if err != nil {
			return "", err
		}
		f.ports[name] = reserved
	}
	return strconv.Itoa(f.ports[name].number), nil
}

// escape keeps text from being read as a variable when the secrets are filled in.
func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// shown is filled text as a record holds it, with each secret as its name.
func shown(filled string) string { return vars.Expand(filled, vars.Reference) }

func each(words []string, change func(string) string) []string {
	var changed []string
	for _, word := range words {
		changed = append(changed, change(word))
	}
	return changed
}

// gpuEnvironment returns the variables that show a server its own GPUs and no others.
func (s Site) gpuEnvironment() map[string]string {
	switch {
	case len(s.GPUs) > 0:
		return gpu.DriverOf(s.GPUs).Environment(s.GPUs)
	case s.HideGPUs:
		return gpu.Hidden()
	}
	return map[string]string{}
}
