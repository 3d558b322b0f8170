package history

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Why an experiment, or a lane of one, is in no series.
const (
	Unreadable  = "its analysis cannot be read"
	againstSelf = "it ran the baseline against itself"
	smoke       = "it was a smoke run"
	part        = "it ran only a part of its plan"
	ofStudy     = "it was a step of a study"
	invalid     = "it was invalid"
	biased      = "its %s may look better than it is (%s)"
	noFigure    = "the figure could not be measured"
)

const (
	baselineLetter = "A"
	maxCauseLength = 300
)

// ModelSeparator joins the GPU models of an experiment that ran on several.
const ModelSeparator = ", "

// Summarize takes what a history needs from a finished experiment's plan, schedule and analysis.
func Summarize(stored *pb.Snapshot, analysis io.Reader) *pb.Summary {
	d, err := document.Decode(analysis)
	if err != nil || len(stored.GetSchedule().GetArms()) == 0 {
		return &pb.Summary{Omission: Unreadable}
	}
	schedule := stored.Schedule
	switch selection := stored.Plan.GetSelection(); {
	case schedule.Aa:
		return &pb.Summary{Omission: againstSelf}
	case selection.GetSmoke():
		return &pb.Summary{Omission: smoke}
	case selection.GetStudy() != "":
		return &pb.Summary{Omission: ofStudy}
	case schedule.Part:
		return &pb.Summary{Omission: part}
	case d.Blocks.Analyzed == 0:
		cause, _ := d.CauseOfInvalid()
		return &pb.Summary{Omission: invalid, Cause: describeCause(cause), GpuModel: gpuModels(d)}
	}
	summary := &pb.Summary{GpuModel: gpuModels(d), Simulated: d.Simulated}
	followed := []int{0}
	if len(schedule.Arms) > 1 {
		summary.Baseline = schedule.Arms[0].Name
		summary.BaselineKey = hash(ArmKey(schedule.Arms[0], schedule), whatAnswered(d))
		followed = nil
		for arm := 1; arm < len(schedule.Arms); arm++ {
			followed = append(followed, arm)
		}
	}
	for _, lane := range schedule.Lanes {
		for _, arm := range followed {
			summary.Lanes = append(summary.Lanes, summarizeLane(d, schedule, lane, arm))
		}
	}
	return summary
}

func gpuModels(d *document.Document) string {
	models := map[string]bool{}
	for _, launch := range d.Provenance.Incarnations {
		models[launch.Labels[experiment.GPUModelLabel]] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(models)), ModelSeparator)
}

// whatAnswered tells of a baseline that is written as before, and was upgraded on its host.
func whatAnswered(d *document.Document) string {
	servers := map[string]bool{}
	for _, launch := range d.Provenance.Incarnations {
		if launch.Arm == baselineLetter && launch.Model+launch.EngineVersion != "" {
			servers[fmt.Sprintln(launch.Engine, launch.EngineVersion, launch.Model)] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(servers)), "")
}

// ArmKey is equal for arms that launch the same server.
func ArmKey(arm *pb.Arm, schedule *pb.Schedule) string {
	launched := proto.CloneOf(arm)
	launched.Name = ""
	launched.Metadata = nil
	launched.Vars = nil
	launched.ReadyTimeoutUs = 0
	launched.RequestTimeoutUs = 0
	launched.StopTimeoutUs = 0
	launched.FreshTuning = false
	launched.KeepsTuning = false
	return hashWithFiles(launched, schedule.Files)
}

// loadKey is equal for lanes that send the same kind of requests under the same load.
func loadKey(lane *pb.Lane, schedule *pb.Schedule) string {
	load := proto.CloneOf(lane)
	load.PrimaryMetric = ""
	load.EqualOutput = false
	load.EqualWork = false
	load.MaxFailures = 0
	load.MaxFailureShare = 0
	key := hashWithFiles(load, schedule.Files)
	alongside := experiment.Alongside(schedule.Lanes, lane)
	for _, other := range schedule.Lanes {
		if slices.Contains(alongside, other.Name) {
			key = hash(key, hashWithFiles(other, schedule.Files))
		}
	}
	return key
}

// hashWithFiles covers the content of the files that the message names.
func hashWithFiles(message proto.Message, files []*pb.File) string {
	parts := []string{encode(message)}
	for _, file := range files {
		if namedIn(parts[0], file) {
			parts = append(parts, file.Sha256)
		}
	}
	return hash(parts...)
}

func encode(message proto.Message) string {
	// The message was stored, so it can be encoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	return string(encoded)
}

// Names reports whether an arm or a lane has a file's name in it.
func Names(message proto.Message, file *pb.File) bool { return namedIn(encode(message), file) }

func namedIn(encoded string, file *pb.File) bool {
	return strings.Contains(encoded, file.Name) || strings.Contains(encoded, file.Source)
}

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func summarizeLane(d *document.Document, schedule *pb.Schedule, lane *pb.Lane, arm int) *pb.LaneSummary {
	summary := &pb.LaneSummary{
		Lane: lane.Name, LoadKey: loadKey(lane, schedule),
		Arm: schedule.Arms[arm].Name, AmongOthers: len(schedule.Arms) > 2,
	}
	letter := experiment.Letter(arm)
	analysed := d.Lanes[lane.Name]
	switch {
	case analysed == nil || isInvalid(d, lane.Name, letter):
		summary.Omission = invalid
		summary.Cause = describeCause(causeIn(d, lane.Name, letter))
	case arm == 0:
		summary.Figures = ownFigures(analysed.Arms[letter])
	default:
		summary.Figures = pairedFigures(analysed, letter)
	}
	isPrimary := func(f *pb.Figure) bool { return f.Metric == lane.PrimaryMetric }
	primary := &pb.Figure{
		Metric: lane.PrimaryMetric, Value: metric.Null, BaselineValue: metric.Null, Percent: metric.Null,
	}
	if at := slices.IndexFunc(summary.Figures, isPrimary); at >= 0 {
		primary = summary.Figures[at]
	}
	summary.Figures = slices.Insert(slices.DeleteFunc(summary.Figures, isPrimary), 0, primary)
	return summary
}

func isInvalid(d *document.Document, lane, letter string) bool {
	if d.Candidates[letter].Verdict != document.Invalid {
		return false
	}
	return slices.ContainsFunc(d.Findings, func(f document.Finding) bool {
		return f.Effect == finding.Invalid && (f.Lane == "" || f.Lane == lane)
	})
}

// causeIn says why an arm's lane is invalid. A crash comes before the requests that it left missing.
func causeIn(d *document.Document, lane, letter string) document.Finding {
	for _, failure := range d.Failures {
		if failure.Dropped == "" || failure.Dropped == letter {
			return failure.Finding()
		}
	}
	for _, f := range d.Findings {
		bearsOnArm := slices.Contains([]string{"", baselineLetter, letter}, f.Arm)
		if f.Effect == finding.Invalid && (f.Lane == "" || f.Lane == lane) && bearsOnArm {
			return f
		}
	}
	return document.Finding{}
}

// describeCause ends with the last lines that a crashed server wrote, which usually say why.
func describeCause(cause document.Finding) string {
	described := text.Clip(cause.Message, maxCauseLength)
	if last := cause.Detail.LastWords(); last != "" {
		described += "; its output ends: " + last
	}
	return described
}

func ownFigures(arm *document.LaneArm) (figures []*pb.Figure) {
	if arm == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(arm.Metrics)) {
		if mean := arm.Metrics[name].Stat(metric.Mean); mean.Known() {
			figure := &pb.Figure{Metric: name, Value: float64(mean), BaselineValue: metric.Null, Percent: metric.Null}
			figures = append(figures, withDoubt(figure, arm.Doubts[name]))
		}
	}
	return figures
}

func pairedFigures(lane *document.Lane, letter string) (figures []*pb.Figure) {
	for _, effect := range lane.Effects {
		if effect.Candidate != letter || effect.Stat != metric.Mean || !effect.Percent.Known() {
			continue
		}
		figure := &pb.Figure{
			Metric: effect.Metric, Value: float64(effect.Value), BaselineValue: float64(effect.Baseline),
			Percent: float64(effect.Percent),
		}
		figures = append(figures, withDoubt(figure, cmp.Or(effect.Doubt, boundOf(lane.Arms[letter], effect.Metric))))
	}
	return figures
}

// boundOf returns the doubt of a figure that was not found in full, such as a capacity that is only a lower bound. That
// understates the candidate, so its effect has no doubt of it.
func boundOf(arm *document.LaneArm, metricName string) *document.Doubt {
	if arm == nil || arm.Doubts[metricName] == nil || arm.Doubts[metricName].Code != finding.FigureNotFound {
		return nil
	}
	return arm.Doubts[metricName]
}

func withDoubt(figure *pb.Figure, doubt *document.Doubt) *pb.Figure {
	if doubt != nil {
		figure.Doubt = string(doubt.Code)
		figure.DoubtMessage = text.Clip(doubt.Message, maxCauseLength)
	}
	return figure
}
