package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// changes lists what differs between the baseline and each candidate, the likeliest cause first, and says what could
// not be seen.
func changes(c *tally.Collector) (found []document.SettingChange, notes []string) {
	found = []document.SettingChange{}
	arms := make([]armSettings, len(c.Schedule.Arms))
	for i, arm := range c.Schedule.Arms {
		arms[i] = settingsOfArm(arm, uint32(i), c.Launches)
		notes = append(notes, arms[i].unseen()...)
	}
	for i, candidate := range arms[1:] {
		if len(arms[0].processes) == 0 || len(candidate.processes) == 0 {
			continue
		}
		for _, change := range byLikelyCause(compareArms(arms[0], candidate)) {
			change.Candidate = experiment.Letter(i + 1)
			found = append(found, change.SettingChange)
		}
	}
	return found, notes
}

func armsInContainers(c *tally.Collector) (letters []string) {
	isHidden := func(s *pb.Settings) bool { return s.Unseen == pb.Unseen_UNSEEN_CONTAINER }
	for _, l := range c.Launches {
		if slices.ContainsFunc(l.Stop.GetSettings(), isHidden) {
			letters = append(letters, experiment.Letter(l.Arm))
		}
	}
	slices.Sort(letters)
	return slices.Compact(letters)
}

// armSettings is what was seen of an arm in each of its launches.
type armSettings struct {
	*pb.Arm
	// processes is by name.
	processes map[string][]*launchSettings
}

// launchSettings is what one process ran with in one launch.
type launchSettings struct {
	attempt  *pb.Attempt
	settings map[settingKey]seenSetting
	kinds    map[pb.SettingKind]bool
	unseen   pb.Unseen
}

type settingKey struct {
	kind pb.SettingKind
	name string
}

type seenSetting struct {
	*pb.Setting
	sealKey uint32
}

var engineKey = settingKey{configKind, "engine"}

func settingsOfArm(arm *pb.Arm, index uint32, launches []*tally.Launch) armSettings {
	a := armSettings{Arm: arm, processes: map[string][]*launchSettings{}}
	for _, l := range launches {
		if l.Arm != index || l.Record.GetDiscarded() {
			continue
		}
		for process, seen := range settingsOfLaunch(l) {
			a.processes[process] = append(a.processes[process], seen)
		}
	}
	return a
}

func settingsOfLaunch(l *tally.Launch) map[string]*launchSettings {
	byProcess := map[string]*launchSettings{}
	// Where the log and a page give the same setting, the page's holds.
	for _, record := range slices.Concat(l.Stop.GetSettings(), l.Ready.GetSettings()) {
		seen := byProcess[record.Process]
		if seen == nil {
			seen = &launchSettings{
				attempt: l.Attempt, settings: map[settingKey]seenSetting{}, kinds: map[pb.SettingKind]bool{},
			}
			seen.addDriver(l.Record, record.Process)
			byProcess[record.Process] = seen
		}
		seen.unseen = cmp.Or(seen.unseen, record.Unseen)
		for _, setting := range record.Settings {
			seen.add(setting, record.SealKey)
		}
	}
	return byProcess
}

func (s *launchSettings) add(setting *pb.Setting, sealKey uint32) {
	s.settings[settingKey{setting.Kind, setting.Name}] = seenSetting{setting, sealKey}
	s.kinds[setting.Kind] = true
}

func (s *launchSettings) addDriver(launch *pb.Launch, process string) {
	host := launch.GetHost()
	if at := slices.IndexFunc(launch.GetProcesses(), func(p *pb.Process) bool { return p.Name == process }); at >= 0 {
		host = launch.Processes[at].Host
	}
	// The host of an arm with a url is only the client's.
	if gpus := host.GetGpus(); len(gpus) > 0 && launch.GetUrl() == "" {
		s.add(&pb.Setting{Kind: driverKind, Name: "GPU driver", Value: gpus[0].Driver}, 0)
	}
}

var whyUnseen = map[pb.Unseen]string{
	pb.Unseen_UNSEEN_CONTAINER: "runs in a container, which hides its processes, packages and libraries; " +
		"only the command that starts it and the configuration that its engine reports are compared",
	pb.Unseen_UNSEEN_UNREADABLE: "has processes that the agent cannot read, as on macOS or under another user; " +
		"their arguments, environment, packages and libraries are not compared",
	pb.Unseen_UNSEEN_RETITLED: "wrote a process title over its arguments and environment, so those are not compared",
}

// unseen says what of the arm was hidden.
func (a armSettings) unseen() (notes []string) {
	if len(a.processes) > 0 && experiment.IsAttached(a.Arm) {
		return []string{fmt.Sprintf("Arm %s has a url, so its processes cannot be seen; "+
			"only the configuration that its engine reports is compared.", a.Name)}
	}
	for _, process := range a.names() {
		if len(a.processes[process]) < 2 {
			return []string{fmt.Sprintf(
				"Arm %s was launched only once, and it takes two launches to tell a setting from noise.", a.Name)}
		}
		subject := "Arm " + a.Name
		if process != "" {
			subject = fmt.Sprintf("Role %s of arm %s", roleOf(process), a.Name)
		}
		for _, seen := range a.processes[process] {
			if why := whyUnseen[seen.unseen]; why != "" && !slices.Contains(notes, subject+" "+why+".") {
				notes = append(notes, subject+" "+why+".")
			}
		}
	}
	return notes
}

// names puts worker/2 before worker/10.
func (a armSettings) names() []string {
	return slices.SortedFunc(maps.Keys(a.processes), func(x, y string) int {
		return cmp.Or(cmp.Compare(roleOf(x), roleOf(y)), len(x)-len(y), cmp.Compare(x, y))
	})
}

func roleOf(process string) string {
	role, _, _ := strings.Cut(process, "/")
	return role
}

func (a armSettings) isEngine(process string) bool {
	return a.processes[process][0].settings[engineKey].Setting != nil
}

// counterpart finds the baseline's process that a candidate's is compared with: that of the same name, else the first
// of its role, else for an engine the first engine. So a plain arm meets the workers behind a router.
func (a armSettings) counterpart(process string, isEngine bool) (string, bool) {
	names := a.names()
	for _, matches := range []func(string) bool{
		func(name string) bool { return name == process },
		func(name string) bool { return roleOf(name) == roleOf(process) },
		func(name string) bool { return isEngine && a.isEngine(name) },
	} {
		if at := slices.IndexFunc(names, matches); at >= 0 {
			return names[at], true
		}
	}
	return "", false
}

// shape is such as "router + 4 worker".
func (a armSettings) shape() string {
	counts := map[string]int{}
	for _, place := range roles.Processes(a.Arm) {
		counts[place.Role]++
	}
	var parts []string
	for _, role := range a.Roles {
		parts = append(parts, fmt.Sprintf("%d %s", counts[role.Name], role.Name))
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, " + "), "1 server")
}

// change is a SettingChange that has yet to be ranked.
type change struct {
	document.SettingChange
	kind pb.SettingKind
}

func newChange(key settingKey, baseline, value string) change {
	kind := strings.ToLower(strings.TrimPrefix(key.kind.String(), "SETTING_KIND_"))
	return change{document.SettingChange{Kind: kind, Name: key.name, Baseline: baseline, Value: value}, key.kind}
}

// compareArms names each change once, with the processes that have it.
func compareArms(baseline, candidate armSettings) (found []change) {
	type difference struct {
		key             settingKey
		baseline, value string
	}
	processesWith := map[difference][]string{}
	var compared []string
	for _, process := range candidate.names() {
		other, exists := baseline.counterpart(process, candidate.isEngine(process))
		if !exists {
			continue
		}
		compared = append(compared, process)
		blocks := blocksOf(baseline.processes[other], candidate.processes[process])
		for key := range blocks.keys() {
			if before, after, changed := blocks.compare(key); changed {
				d := difference{key, before, after}
				processesWith[d] = append(processesWith[d], process)
			}
		}
	}
	for d, processes := range processesWith {
		c := newChange(d.key, d.baseline, d.value)
		c.Processes = summarizeProcesses(processes, compared)
		found = append(found, c)
	}
	if baseline.shape() != candidate.shape() {
		found = append(found, newChange(settingKey{argumentKind, shapeSetting}, baseline.shape(), candidate.shape()))
	}
	return found
}

// summarizeProcesses names a role in place of all its processes, and nothing in place of all that were compared.
func summarizeProcesses(some, all []string) (names []string) {
	if len(some) == len(all) {
		return nil
	}
	for _, process := range some {
		isLeftOut := func(other string) bool {
			return roleOf(other) == roleOf(process) && !slices.Contains(some, other)
		}
		if slices.ContainsFunc(all, isLeftOut) {
			names = append(names, process)
		} else {
			names = append(names, roleOf(process))
		}
	}
	return slices.Compact(names)
}
