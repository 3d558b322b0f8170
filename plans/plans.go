// Package plans reads a plan, checks it, and expands it into a schedule.
//
// A check never stops at the first fault: the error lists them all, each with its place in the file.
package plans

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// The limits on a plan and on what it expands to.
const (
	maxPlanBytes     = 1 << 20
	maxScheduleBytes = 2 << 20
	maxValues        = 200_000
	maxDepth         = 64
	maxArms          = 26
	maxLanes         = 256
	maxBlocks        = 5_000
	maxGates         = 2_000
	maxFiles         = 1_000
	maxConcurrency   = 16_384
	maxRequests      = 1_000_000
	maxIterations    = 100
	maxNameBytes     = 200
	maxFaults        = 100
)

// Options holds what an expansion depends on besides the plan.
type Options struct {
	// Seed is used when the plan has none.
	Seed uint64
	// Agents returns the ids of the agents that a placement matches. Without it, blocks_per_agent assumes one.
	Agents func(*pb.Placement) []string
	// CheckWorkload describes a workload, or returns nil when it cannot.
	CheckWorkload func(*pb.Workload) *workloadpb.Shape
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
	content, err := io.ReadAll(io.LimitReader(file, maxPlanBytes+1))
	return &pb.Plan{FileName: filepath.ToSlash(path), Text: content}, err
}

// Load expands a plan whose paths are relative to dir, and lists in plan.Files what must travel with it.
func Load(plan *pb.Plan, dir string, options Options) (*pb.Schedule, error) {
	schedule, err := expand(plan, folder(dir), options)
	plan.Files = schedule.GetFiles()
	return schedule, err
}

// Expand expands a plan that was loaded elsewhere. It knows only the files in plan.Files.
func Expand(plan *pb.Plan, options Options) (*pb.Schedule, error) {
	return expand(plan, manifest(plan.GetFiles()), options)
}

// loader carries one plan from text to schedule.
type loader struct {
	plan    *pb.Plan
	options Options
	finder  finder
	// regating is set when the lanes come from a finished experiment, and not from this plan.
	regating bool

	vars      map[string]*node
	expanding []string
	values    int
	textBytes int
	// origins maps a pointer into the decoded plan to the node that filled it.
	origins map[any]*node
	// Checks of a value that is already at fault would only repeat the fault in other words.
	faulty map[*node]bool
	faults Faults

	schedule *pb.Schedule
	shapes   map[string]*workloadpb.Shape
}

func expand(plan *pb.Plan, files finder, options Options) (*pb.Schedule, error) {
	l := newLoader(plan, files, options)
	return l.load(l.expandPlan)
}

func newLoader(plan *pb.Plan, files finder, options Options) *loader {
	return &loader{
		plan: plan, options: options, finder: files,
		vars: map[string]*node{}, origins: map[any]*node{}, faulty: map[*node]bool{},
		schedule: &pb.Schedule{}, shapes: map[string]*workloadpb.Shape{},
	}
}

func (l *loader) load(expand func(*planSpec)) (*pb.Schedule, error) {
	if root := l.parse(); root != nil {
		var spec planSpec
		l.readVars(root)
		l.decode(root, &spec)
		if root.kind == mapping {
			expand(&spec)
		}
	}
	if len(l.faults) == 0 {
		return l.schedule, nil
	}
	slices.SortStableFunc(l.faults, func(a, b Fault) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return nil, l.faults
}

func (l *loader) faultAt(n *node, format string, args ...any) {
	fault := Fault{File: l.plan.GetFileName(), Line: n.line, Column: n.column, Message: fmt.Sprintf(format, args...)}
	l.faulty[n] = true
	if len(l.faults) < maxFaults && !slices.Contains(l.faults, fault) {
		l.faults = append(l.faults, fault)
	}
}

// fault reports a wrong value, given a pointer to it.
func (l *loader) fault(field any, format string, args ...any) {
	if n := l.origins[field]; n != nil && !l.faulty[n] {
		l.faultAt(n, format, args...)
	}
}

// lacks reports what is missing from a mapping, given a pointer to its struct.
func (l *loader) lacks(parent any, format string, args ...any) {
	if n := l.origins[parent]; n != nil && n.kind == mapping {
		l.faultAt(n, format, args...)
	}
}

// given reports whether the plan sets the field.
func (l *loader) given(field any) bool { return l.origins[field] != nil }

func (l *loader) warn(format string, args ...any) {
	l.schedule.Warnings = append(l.schedule.Warnings, fmt.Sprintf(format, args...))
}
