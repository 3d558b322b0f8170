package plans

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// pathSetting names a data file in any workload.
const pathSetting = "path"

// An interpreter belongs to the agent's host, even when the plan gives its path.
var interpreter = regexp.MustCompile(`^(python[\d.]*|uv|node|bash|sh|env)$`)

func (l *loader) expandWorkload(lane *laneSpec, settings object) *pb.Workload {
	spec := &lane.Workload
	workload := copyTagged(spec, &pb.Workload{SettingsJson: settings.json()})
	switch {
	case !l.Given(spec):
		l.Lacks(lane, "the lane needs a workload")
	case l.Given(&spec.Use) == l.Given(&spec.Plugin):
		l.Lacks(spec, "the workload needs either use or plugin")
	default:
		l.addPluginFiles(spec)
		l.addSettingFiles(lane, settings)
		l.checkWorkload(lane, l.shape(workload))
	}
	return workload
}

func (l *loader) addPluginFiles(spec *workloadSpec) {
	at := l.Origin(&spec.Plugin)
	for i, word := range spec.Plugin {
		isProgram := i == 0
		switch {
		case isProgram && interpreter.MatchString(path.Base(word)):
		case path.Ext(word) == ".py":
			l.addFile(at, word)
			// A script imports the modules beside it.
			for _, module := range l.finder.glob(path.Join(path.Dir(word), "*.py")) {
				l.addFile(at, module)
			}
		case isProgram && strings.Contains(word, "/"), l.finder.has(word):
			l.addFile(at, word)
		}
	}
}

func (l *loader) addSettingFiles(lane *laneSpec, settings object) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		var value string
		isText := json.Unmarshal(settings[name], &value) == nil
		if isText && l.namesFile(&lane.Workload, name, value) {
			for _, source := range l.filesAt(&lane.Workload, value) {
				l.addFile(l.settingNode(lane, name), source)
			}
		}
	}
}

// filesAt lists what a path names. A trace's may be a folder or a glob, of which it reads one level.
func (l *loader) filesAt(workload *workloadSpec, value string) []string {
	pattern := path.Clean(value)
	if workload.Use != "trace" || l.finder.has(value) {
		return []string{value}
	}
	sources := l.finder.glob(pattern)
	// A list past the limit is cut short, and is left to be refused.
	if len(sources) <= maxFiles {
		sources = slices.DeleteFunc(sources, func(source string) bool {
			matches, _ := path.Match(pattern, source)
			return strings.HasPrefix(path.Base(source), ".") || !matches && path.Dir(source) != pattern
		})
	}
	if len(sources) == 0 {
		return []string{value}
	}
	return sources
}

func (l *loader) namesFile(workload *workloadSpec, setting, value string) bool {
	if workload.Use != "" {
		return setting == pathSetting
	}
	// Only a plugin knows which of its settings are paths, so any that names a file beside the plan is taken for one.
	return (setting == pathSetting || !path.IsAbs(value)) && l.finder.has(value)
}

// checkWorkload checks a lane against what its workload says of itself, if it could be asked.
func (l *loader) checkWorkload(lane *laneSpec, shape *workloadpb.Shape) {
	for _, problem := range shape.GetProblems() {
		// A setting gets one fault; the workload as a whole may have several.
		if at := l.settingNode(lane, problem.GetSetting()); !l.Faulty(at) || at.Kind == decoder.Mapping {
			l.FaultAt(at, "%s", problem.GetMessage())
		}
	}
	switch {
	case shape == nil || len(shape.GetProblems()) > 0:
	case shape.GetTimed():
		l.checkTimedLane(lane)
	case !l.Given(&lane.Rate):
		l.forbid("max_in_flight caps an open loop; give a rate", &lane.MaxInFlight)
	}
}

func (l *loader) checkLaneFits(spec *laneSpec, lane *pb.Lane) {
	shape := l.shapes[lane.Workload.String()]
	if l.options.CheckLane == nil || shape == nil || len(shape.GetProblems()) > 0 {
		return
	}
	if err := l.options.CheckLane(lane, shape); err != nil {
		l.Fault(&spec.Workload, "%v", err)
	}
}

func (l *loader) checkTimedLane(lane *laneSpec) {
	l.forbid("this workload brings its own arrivals; max_in_flight can cap them",
		&lane.Concurrency, &lane.Rate, &lane.Rounds, &lane.Frontier)
	if lane.scrapesEachRequest() {
		l.Fault(&lane.Scrape, scrapeNeedsOneStream)
	}
	if lane.replays() {
		l.Fault(&lane.Cache, "replay needs a plain closed loop, and this workload brings its own arrivals")
	}
}

// shape asks about each workload once, since the answer may take a pass over a large file.
func (l *loader) shape(workload *pb.Workload) *workloadpb.Shape {
	if l.options.CheckWorkload == nil {
		return nil
	}
	key := workload.String()
	if _, asked := l.shapes[key]; !asked {
		l.shapes[key] = l.options.CheckWorkload(workload)
	}
	return l.shapes[key]
}

// settingNode finds the key of a setting, or else the workload. A key shares the fault of its value.
func (l *loader) settingNode(lane *laneSpec, name string) *decoder.Node {
	for _, settings := range []*decoder.Node{l.Origin(&lane.Sweep), l.Origin(&lane.Workload.With)} {
		key := settings.Key(name)
		if key == nil {
			continue
		}
		if l.Faulty(settings.Get(name)) {
			l.MarkFaulty(key)
		}
		return key
	}
	return l.Origin(&lane.Workload)
}
