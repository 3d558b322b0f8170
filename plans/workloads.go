package plans

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// pathSetting names a data file in any workload.
const pathSetting = "path"

// An interpreter belongs to the agent's host, even when the plan gives its path.
var interpreter = regexp.MustCompile(`^(python[\d.]*|uv|node|bash|sh|env)$`)

func (l *loader) expandWorkload(lane *laneSpec, settings object) *pb.Workload {
	spec := &lane.Workload
	workload := &pb.Workload{
		Use: spec.Use, Plugin: spec.Plugin, SettingsJson: settings.json(),
		TimeoutUs: cmp.Or(spec.Timeout, duration(time.Minute)).microseconds(),
	}
	switch {
	case !l.given(spec):
		l.lacks(lane, "the lane needs a workload")
		return workload
	case l.given(&spec.Use) == l.given(&spec.Plugin):
		l.lacks(spec, "the workload needs either use or plugin")
		return workload
	}
	l.addPluginFiles(spec)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		var value string
		if json.Unmarshal(settings[name], &value) != nil {
			continue
		}
		// Only a plugin knows which of its settings are paths, so any that names a file beside the plan is taken for one.
		if at := l.settingNode(lane, name); spec.Use != "" && name == pathSetting {
			l.addFile(at, value)
		} else if spec.Use == "" && (name == pathSetting || !path.IsAbs(value)) && l.finder.has(value) {
			l.addFile(at, value)
		}
	}
	if l.options.CheckWorkload != nil {
		l.checkWorkload(lane, workload)
	}
	return workload
}

func (l *loader) addPluginFiles(spec *workloadSpec) {
	at := l.origins[&spec.Plugin]
	for i, word := range spec.Plugin {
		switch {
		case i == 0 && interpreter.MatchString(path.Base(word)):
		case i == 0 && strings.Contains(word, "/"), path.Ext(word) == ".py", l.finder.has(word):
			l.addFile(at, word)
			if path.Ext(word) == ".py" {
				// A script imports the modules beside it.
				for _, module := range l.finder.glob(path.Join(path.Dir(word), "*.py")) {
					l.addFile(at, module)
				}
			}
		}
	}
}

func (l *loader) checkWorkload(lane *laneSpec, workload *pb.Workload) {
	shape := l.shape(workload)
	for _, problem := range shape.GetProblems() {
		if at := l.settingNode(lane, problem.GetSetting()); !l.faulty[at] || at.kind == mapping {
			l.faultAt(at, "%s", problem.GetMessage())
		}
	}
	if shape == nil || len(shape.GetProblems()) > 0 {
		return
	}
	if shape.GetTimed() {
		const message = "this workload brings its own arrivals; max_in_flight can cap them"
		l.fault(&lane.Concurrency, message)
		l.fault(&lane.Rate, message)
		l.fault(&lane.Rounds, message)
		if lane.Scrape == "request" {
			l.fault(&lane.Scrape, "counters can be put down to one request only at concurrency 1")
		}
		if slices.Contains(lane.Cache, "replay") {
			l.fault(&lane.Cache, "replay needs a plain closed loop, and this workload brings its own arrivals")
		}
	} else if !l.given(&lane.Rate) {
		l.fault(&lane.MaxInFlight, "max_in_flight caps an open loop; give a rate")
	}
}

// shape asks about each workload once, since the answer may take a pass over a large file.
func (l *loader) shape(workload *pb.Workload) *workloadpb.Shape {
	key := workload.String()
	if _, asked := l.shapes[key]; !asked && l.options.CheckWorkload != nil {
		l.shapes[key] = l.options.CheckWorkload(workload)
	}
	return l.shapes[key]
}

// settingNode finds where a setting was written, or else the workload.
func (l *loader) settingNode(lane *laneSpec, name string) *node {
	for _, settings := range []*node{l.origins[&lane.Sweep], l.origins[&lane.Workload.With]} {
		if settings == nil {
			continue
		}
		for i, key := range settings.keys {
			if key.text == name {
				l.faulty[key] = l.faulty[key] || l.faulty[settings.items[i]]
				return key
			}
		}
	}
	return l.origins[&lane.Workload]
}
