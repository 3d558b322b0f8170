// Package plans reads a plan, checks it, and expands it into a schedule.
//
// A check never stops at the first fault: the error lists them all, each with its place in the file.
//
// spec.go has the keys, as tagged structs that internal/decoder fills from YAML. expand.go is the expansion from top to
// bottom, and the plan hash. arms.go, lanes.go, load.go and gates.go check their part and what contradicts it.
// blocks.go orders the launches, and files.go chooses the files that travel with a plan.
package plans

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// The limits on what a plan expands to. Those on one number are in the range tags of spec.go.
const (
	maxScheduleBytes = 2 << 20
	maxListedArms    = 512
	maxLanes         = 256
	maxBlocks        = experiment.MaxBlocks
	maxGates         = 2_000
	maxFiles         = 1_000
	maxConcurrency   = 16_384
	maxRequests      = 1_000_000
	maxNameBytes     = 200
)

// Options holds what an expansion depends on besides the plan.
type Options struct {
	// Seed is used when the plan has none.
	Seed uint64
	// Agents returns the ids of the agents that a placement matches. Without it, blocks_per_agent assumes one.
	Agents func(*pb.Placement) []string
	// CheckWorkload describes a workload, or returns nil when it cannot.
	CheckWorkload func(*pb.Workload) *workloadpb.Shape
	// ListOnly lists what a study may choose from: up to 512 arms, every gate even with one arm, and no blocks.
	ListOnly bool
	// CheckLane says why a lane cannot send a workload that CheckWorkload has described and found no fault with.
	CheckLane func(*pb.Lane, *workloadpb.Shape) error
}

// Fault is one thing wrong with a plan.
type Fault struct {
	File         string
	Line, Column int
	Message      string
}

// Faults is the error for a wrong plan, in file order.
type Faults []Fault

func (faults Faults) Error() string {
	lines := make([]string, len(faults))
	for i, f := range faults {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
	}
	return strings.Join(lines, "\n")
}

// Read reads the text of a plan file.
func Read(path string) (*pb.Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, decoder.MaxBytes+1))
	return &pb.Plan{FileName: filepath.ToSlash(path), Text: content}, err
}

// Load expands a plan whose paths are relative to dir, and lists in plan.Files what must travel with it. It also
// sets the plan's Aa and Selection, where its text has them, and writes into its text the plans that it extends.
func Load(plan *pb.Plan, dir string, options Options) (*pb.Schedule, error) {
	l := newLoader(plan, folder(dir), options)
	schedule, err := l.load(l.expandPlan)
	plan.Files = schedule.GetFiles()
	if l.wholeText != nil {
		plan.Text = l.wholeText
	}
	return schedule, err
}

// Expand expands a plan that was loaded elsewhere. It knows only the files in plan.Files.
func Expand(plan *pb.Plan, options Options) (*pb.Schedule, error) {
	l := newLoader(plan, manifest(plan.GetFiles()), options)
	return l.load(l.expandPlan)
}

// loader carries one plan from text to schedule.
type loader struct {
	*decoder.Decoder
	plan    *pb.Plan
	options Options
	finder  finder
	// regating is set when the lanes come from a finished experiment, and not from this plan.
	regating bool

	// root is the plan as it is written.
	root *decoder.Node
	// bases are the plans that it extends, the nearest first. wholeText is set if there are any.
	bases     []base
	wholeText []byte
	// borrowedCredentials are those of the plans that lend their arms.
	borrowedCredentials []credential.Found

	schedule *pb.Schedule
	shapes   map[string]*workloadpb.Shape
}

func newLoader(plan *pb.Plan, files finder, options Options) *loader {
	return &loader{
		Decoder:  decoder.New(),
		plan:     plan,
		options:  options,
		finder:   files,
		schedule: &pb.Schedule{},
		shapes:   map[string]*workloadpb.Shape{},
	}
}

func (l *loader) load(expand func(*planSpec)) (*pb.Schedule, error) {
	if root := l.withBases(l.Parse(l.plan.GetText())); root != nil {
		l.root = root
		var spec planSpec
		l.Declare(root.Get("vars"), l.plan.GetSet())
		l.Decode(root, &spec)
		if root.Kind == decoder.Mapping && !l.PastLimits() {
			expand(&spec)
		}
	}
	if !l.Failed() {
		return l.schedule, nil
	}
	var masker *credential.Masker
	if l.root != nil && !l.PastLimits() {
		masker = credential.NewMasker(l.credentialsWith(nil))
	}
	var faults Faults
	for _, f := range l.Faults() {
		message := masker.Mask(f.Message)
		file, line := f.Place()
		faults = append(faults, Fault{File: l.fileName(file), Line: line, Column: f.Column, Message: message})
	}
	return nil, faults
}

// notBoth reports the second of two keys that exclude each other, if the plan gives both.
func (l *loader) notBoth(first, second any, message string) {
	if l.Given(first) && l.Given(second) {
		l.Fault(second, "%s", message)
	}
}

// forbid reports each of the keys that the plan gives, where none of them belongs.
func (l *loader) forbid(message string, fields ...any) {
	for _, field := range fields {
		if l.Given(field) {
			l.Fault(field, "%s", message)
		}
	}
}

// isWrong reports whether a value already has a fault.
func (l *loader) isWrong(field any) bool { return l.Faulty(l.Origin(field)) }

func (l *loader) warn(format string, args ...any) {
	l.schedule.Warnings = append(l.schedule.Warnings, fmt.Sprintf(format, args...))
}
