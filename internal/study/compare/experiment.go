package compare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// aboutThePairs lists the findings that judge an experiment's own pairs or gates, and no arm by itself. What the checks
// hold against an arm's figures comes with them, as doubts.
var aboutThePairs = []finding.Code{
	finding.GuardWorse, finding.GuardNull, finding.SlowsDown,
	finding.OutputDiffers, finding.WorkDiffers, finding.DifferentCases, finding.AnswersChanged,
	finding.DifferentModels, finding.DiagnosticOnly, finding.IdenticalArms, finding.RunBefore, finding.UnknownLabel,
	finding.NoLogprobs, finding.NotMeasured, finding.TooFewSamples, finding.LostRequests,
}

// FromExperiment takes one arm of an experiment, by its name or letter. With one arm, it need not be named.
func FromExperiment(name string, schedule *pb.Schedule, d *document.Document, armName string) (Source, error) {
	if !d.Finished() {
		return Source{}, fmt.Errorf("%s is %s, and only a finished experiment can be compared", name, d.State)
	}
	arm, err := findArm(name, schedule, armName)
	if err != nil {
		return Source{}, err
	}
	letter := experiment.Letter(arm)
	if armName != "" {
		name += ":" + armName
	}
	s := Source{Name: name, Identities: []string{d.ID + ":" + letter}, Setup: setupOf(d, letter)}
	for _, f := range d.Findings {
		// What a teardown left on the host tells against every arm.
		concernsIt := f.Arm == "" || f.Arm == letter || f.Code == finding.TeardownFailed
		if concernsIt && !f.IsOfGate() && !slices.Contains(aboutThePairs, f.Code) {
			if f.Code == finding.RunningServer {
				// A comparison recommends nothing anyway.
				f.Effect = finding.Note
			}
			s.Findings = append(s.Findings, f)
		}
	}
	for _, spec := range schedule.Lanes {
		// Divergence is a figure of a pair.
		if spec.Divergence {
			continue
		}
		definition, err := definitionOf(spec, schedule.Files)
		if err != nil {
			return Source{}, fmt.Errorf("%s: lane %s: %w", name, spec.Name, err)
		}
		s.Lanes = append(s.Lanes, Lane{
			Name: spec.Name, PrimaryMetric: spec.PrimaryMetric, Definition: definition, Searches: spec.Search != nil,
			Launches: launchesOf(name, d.Lanes[spec.Name], letter), Doubts: doubtsOf(d.Lanes[spec.Name], letter),
		})
	}
	return s, nil
}

func findArm(source string, schedule *pb.Schedule, name string) (int, error) {
	var names, letters []string
	for i, arm := range schedule.Arms {
		names = append(names, arm.Name)
		letters = append(letters, experiment.Letter(i))
	}
	switch {
	case name == "" && len(names) == 1:
		return 0, nil
	case name == "":
		return 0, fmt.Errorf("%s has the arms %s; name one, as in %[1]s:%[3]s",
			source, strings.Join(names, ", "), names[0])
	case slices.Contains(names, name):
		return slices.Index(names, name), nil
	case slices.Contains(letters, name):
		return slices.Index(letters, name), nil
	}
	return 0, fmt.Errorf("%s has no arm named %q%s", source, text.Clip(name, 200), text.Suggest(name, names))
}

// rolePrefix begins the keys of a setup that describe a role.
const rolePrefix = "roles."

func setupOf(d *document.Document, letter string) Setup {
	arm := d.Arms[letter]
	setup := Setup{}
	setup.Add(Command, strings.Join(arm.Command, " "))
	for _, role := range arm.Roles {
		setup.addRole(role)
	}
	setup.Add("build", strings.Join(arm.Build, " "))
	setup.Add("url", arm.URL)
	setup.Add("request", arm.Request)
	setup.Add("seed", fmt.Sprint(d.Provenance.Seed))
	for prefix, values := range map[string]map[string]string{
		"env.": arm.Env, "metadata.": arm.Metadata, "label.": d.Labels,
	} {
		for name, value := range values {
			setup.Add(prefix+name, value)
		}
	}
	for _, launch := range d.Provenance.Incarnations {
		if launch.Arm == letter {
			setup.addLaunch(launch)
		}
	}
	return setup
}

func (s Setup) addRole(role document.Role) {
	prefix := rolePrefix + role.Name + "."
	s.Add(prefix+"size", role.Size())
	s.Add(prefix+"command", strings.Join(role.Command, " "))
	s.Add(prefix+"follower_command", strings.Join(role.FollowerCommand, " "))
	for name, value := range role.Env {
		s.Add(prefix+"env."+name, value)
	}
}

func (s Setup) addLaunch(launch *document.Launch) {
	s.Add(Model, launch.Model)
	s.Add(Engine, strings.TrimSpace(launch.Engine+" "+launch.EngineVersion))
	s.Add(Date, launch.Launched.Format(time.DateOnly))
	s.Add("host", launch.Host.GetName())
	s.Add("cpu", launch.Host.GetCpu())
	s.Add("kernel", launch.Host.GetKernel())
	s.Add("orchestrator", launch.Host.GetRevision())
	for _, gpu := range launch.Host.GetGpus() {
		s.Add(GPU, gpu.Model)
		s.Add(Driver, gpu.Driver)
	}
}

// doubtsOf leaves out lengths and lost requests, which are held against the other side's.
func doubtsOf(lane *document.Lane, letter string) map[string]*document.Doubt {
	doubts := map[string]*document.Doubt{}
	add := func(metricName string, d *document.Doubt) {
		if d != nil && d.Code != finding.OutputLength && d.Code != finding.LostRequests {
			doubts[metricName] = d
		}
	}
	for name, doubt := range lane.Arms[letter].Doubts {
		add(name, doubt)
	}
	for _, effect := range lane.Effects {
		if effect.Candidate == letter && effect.Stat == metric.Mean {
			add(effect.Metric, effect.Doubt)
		}
	}
	return doubts
}

func launchesOf(source string, lane *document.Lane, letter string) (launches []Launch) {
	for _, run := range lane.Incarnations {
		if run.Arm != letter {
			continue
		}
		launch := Launch{
			Name:     fmt.Sprintf("%s, block %d, %s", source, run.Block, run.Incarnation),
			Requests: run.Measured.Expected, Lost: run.Measured.Failed + run.Measured.Missing,
			Figures: map[Figure]float64{}, Cases: map[Figure]int{},
		}
		for name, summary := range run.Metrics {
			for _, stat := range []string{metric.Mean, metric.Median, Tail} {
				launch.Figures[Figure{Metric: name, Stat: stat}] = float64(summary.Stat(stat))
			}
			launch.Cases[Figure{Metric: name, Stat: metric.Mean}] = summary.Count
		}
		launches = append(launches, launch)
	}
	return launches
}

// definitionOf copies a lane and clears what only judges it, so that a new key cannot be forgotten. A file stands by
// its content, wherever it lay.
func definitionOf(spec *pb.Lane, files []*pb.File) (map[string]string, error) {
	lane := proto.CloneOf(spec)
	lane.Family = ""
	lane.PrimaryMetric = ""
	lane.EqualOutput = false
	lane.EqualWork = false
	lane.MaxFailures = 0
	lane.MaxFailureShare = 0
	lane.Phases = nil
	if lane.Workload != nil {
		lane.Workload.TimeoutUs = 0
	}
	if lane.Rate == 0 {
		lane.Concurrency = max(1, lane.Concurrency)
	}
	encoded, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(lane)
	if err != nil {
		return nil, err
	}
	definition := map[string]string{}
	Flatten("", encoded, definition)
	definition["search"] = strconv.FormatBool(spec.Search != nil)
	for _, phase := range spec.Phases {
		definition["requests in "+phase.Name] = fmt.Sprint(phase.Requests)
	}
	for key := range definition {
		for _, file := range files {
			content := fmt.Sprintf("a file of SHA-256 %.12s", file.Sha256)
			definition[key] = strings.ReplaceAll(definition[key], strconv.Quote(file.Source), content)
		}
	}
	return definition, nil
}

// Flatten gives each value of some JSON a dotted path. It opens the JSON that a field named *_json holds as text.
func Flatten(path string, value json.RawMessage, into map[string]string) {
	var inner string
	if plain, holdsJSON := strings.CutSuffix(path, "_json"); holdsJSON && json.Unmarshal(value, &inner) == nil {
		Flatten(plain, json.RawMessage(inner), into)
		return
	}
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			Flatten(strings.TrimPrefix(path+"."+name, "."), member, into)
		}
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			Flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = string(value)
	}
}
