package launch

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

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Prepare reserves ports and fills in variables. The caller must call Stop, or Release if it starts nothing.
func (s Site) Prepare(arm *pb.Arm) (*Launch, error) {
	l := &Launch{
		site: s, ports: map[string]port{}, Arm: proto.CloneOf(arm),
		Record: &pb.Launch{UnixUs: time.Now().UnixMicro(), LaunchId: strings.ToLower(rand.Text())},
	}
	f := &filler{Launch: l}
	f.fillCommands(arm)
	f.fillEnvironment(arm)
	f.fillAddresses(arm)
	if f.err != nil {
		l.Release()
		return nil, f.err
	}
	return l, nil
}

// filler fills in every variable but the secrets, which stay as references until they are used.
type filler struct {
	*Launch
	// err is the first failure.
	err error
}

func (f *filler) fillCommands(arm *pb.Arm) {
	f.spec = process.Spec{
		Setup: each(arm.Setup, f.fill), Command: each(arm.Command, f.fill), Teardown: each(arm.Teardown, f.fill),
		Dir: f.fill(arm.Dir), StopTimeout: time.Duration(arm.StopTimeoutUs) * time.Microsecond,
	}
	if !filepath.IsAbs(f.spec.Dir) {
		f.spec.Dir = filepath.Join(escape(f.site.Dir), f.spec.Dir)
	}
	f.beforePhase = each(arm.BeforePhase, f.fill)
	f.afterPhase = each(arm.AfterPhase, f.fill)
	f.artifacts = each(arm.Artifacts, f.fill)
	f.Record.Command = each(f.spec.Command, shown)
}

func (f *filler) fillEnvironment(arm *pb.Arm) {
	added := f.site.gpuEnvironment()
	if arm.FreshTuning {
		maps.Copy(added, freshTuning(arm.Env))
	}
	maps.Copy(added, arm.Env)
	f.spec.Env = each(f.site.Secrets.Environ(), escape)
	f.Record.Env = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		value := f.fill(added[name])
		f.spec.Env = append(f.spec.Env, name+"="+value)
		f.Record.Env[name] = shown(value)
	}
}

func (f *filler) fillAddresses(arm *pb.Arm) {
	address := cmp.Or(arm.Url, "http://127.0.0.1:"+vars.Reference(vars.Port))
	if arm.Url != "" {
		f.Record.Url = shown(f.fill(address))
	}
	f.Arm.Url = f.fillAndReveal(address)
	f.Arm.Metrics = each(arm.Metrics, f.fillAndReveal)
	f.Arm.Ready = f.fillAndReveal(arm.Ready)
	f.Arm.ApiKey = f.fillAndReveal(arm.ApiKey)
	for _, name := range slices.Sorted(maps.Keys(arm.Headers)) {
		f.Arm.Headers[name] = f.fillAndReveal(arm.Headers[name])
	}
	if arm.CaFile != "" {
		f.Arm.CaFile = filepath.Join(f.site.Files, arm.CaFile)
	}
}

func (f *filler) fillAndReveal(text string) string { return f.site.Secrets.Reveal(f.fill(text)) }

func (f *filler) fill(text string) string {
	return vars.ExpandPartly(text, func(name string) string {
		value, err := f.variable(name)
		f.err = cmp.Or(f.err, err)
		return value
	})
}

func (f *filler) variable(name string) (string, error) {
	switch {
	case name == vars.GPUs:
		return gpu.Indices(f.site.GPUs), nil
	case name == vars.LaunchID:
		return f.Record.LaunchId, nil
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
		reserved, err := reservePort()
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
