package plans

import (
	"errors"
	"maps"
	"path"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Changes is how a rerun differs from the run that it repeats.
type Changes struct {
	// Set goes over the earlier values of --set.
	Set  map[string]string
	Seed *uint64
	// AsStudy says that the plan is a whole study's, which goes on answering for what its selection leaves out.
	AsStudy bool
}

// Again returns a plan that repeats a stored one, which ran with the given seed. A study's step then stands alone.
func Again(stored *pb.Plan, seed uint64, changes Changes) (*pb.Plan, error) {
	if of := stored.GetSelection().GetProfile().GetOf(); of != "" {
		return nil, errors.New("it is a profile; to take another, run explain --profile on " + of)
	}
	plan := proto.CloneOf(stored)
	plan.Masked = nil
	plan.Set = map[string]string{}
	maps.Copy(plan.Set, stored.Set)
	maps.Copy(plan.Set, changes.Set)
	if plan.Selection != nil && !changes.AsStudy {
		plan.Selection.Study = ""
	}
	if changes.Seed != nil {
		seed = *changes.Seed
		if plan.Selection != nil {
			plan.Selection.Seed = nil
		}
	}
	withSeed := func(_ *decoder.Decoder, root *decoder.Node) *decoder.Node {
		// A seed of the plan's own may be a variable, which --set can change.
		if root.Get("seed") != nil && changes.Seed == nil {
			return root
		}
		return root.With("seed", root.ScalarHere(strconv.FormatUint(seed, 10)))
	}
	plan.Text = decoder.Edit(plan.Text, withSeed, func(comment string) string { return comment })
	return plan, nil
}

// Reload is Load for a stored plan with new values. The files that came with it stay as they were, and only the others
// are looked for in dir.
func Reload(plan, earlier *pb.Plan, dir string, options Options) (*pb.Schedule, error) {
	files := storedFirst{stored: plan.Files, others: folder(dir), earlierPatterns: patternsOf(earlier)}
	l := newLoader(plan, files, options)
	schedule, err := l.load(l.expandPlan)
	plan.Files = schedule.GetFiles()
	return schedule, err
}

// storedFirst finds files among those that came with a plan, and then on this machine.
type storedFirst struct {
	stored manifest
	others folder
	// earlierPatterns have all their files stored. Another may match some of those, and more.
	earlierPatterns map[string]bool
}

// patternLog notes the patterns that a plan looks up.
type patternLog struct {
	manifest
	patterns map[string]bool
}

func (p patternLog) glob(pattern string) []string {
	p.patterns[pattern] = true
	return p.manifest.glob(pattern)
}

func patternsOf(plan *pb.Plan) map[string]bool {
	log := patternLog{manifest: plan.Files, patterns: map[string]bool{}}
	l := newLoader(plan, log, Options{ListOnly: true})
	// Its faults, such as a masked credential, are for the new values to mend.
	_, _ = l.load(l.expandPlan)
	return log.patterns
}

func (f storedFirst) has(source string) bool { return f.stored.has(source) || f.others.has(source) }

func (f storedFirst) glob(pattern string) []string {
	if f.earlierPatterns[pattern] {
		return f.stored.glob(pattern)
	}
	return f.others.glob(pattern)
}

func (f storedFirst) describe(source string) (*pb.File, error) {
	if f.stored.has(source) {
		return f.stored.describe(source)
	}
	return f.others.describe(source)
}

// HasFilesAt reports whether a file, folder or pattern names any of the files that came with a plan.
func HasFilesAt(plan *pb.Plan, pattern string) bool {
	stored := manifest(plan.Files)
	return stored.has(pattern) || len(stored.glob(path.Clean(pattern))) > 0
}
