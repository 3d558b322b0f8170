package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// maxProcessTracks is how many arms get charts of their processes, side by side.
	maxProcessTracks = 2
	maxLogRows       = 16
	// markRoom is the share of the axis that the label of a mark takes.
	markRoom = 0.09
)

// seriesKind says how a series is shown.
type seriesKind struct {
	name, title, header, unit string
	// tellsPeers is set for those that go in the table of processes.
	tellsPeers bool
}

func (k seriesKind) shown(n document.Number) string { return figure.Quantity(n, k.unit) }

var seriesKinds = []seriesKind{
	{name: metric.TTFT.Name, title: "Time to first token (TTFT)", header: "ttft", unit: "s"},
	{name: metric.TPOT.Name, title: "Time per output token (TPOT)", header: "tpot", unit: "s"},
	{name: metric.E2E.Name, title: "End-to-end latency", header: "e2e", unit: "s", tellsPeers: true},
	{name: document.SeriesInFlight, title: "Requests in flight", header: "in flight"},
	{name: document.SeriesFailed, title: "Failed requests per second", header: "failed/s"},
	{name: metric.GaugeRunning, title: "Requests running in the engine", header: "running", tellsPeers: true},
	{name: metric.GaugeWaiting, title: "Requests waiting in the engine", header: "waiting", tellsPeers: true},
	{name: metric.GaugeKVUsage, title: "KV cache in use", header: "KV cache", unit: "share"},
	{name: document.SeriesCPU, title: "CPU cores busy", header: "CPU cores", tellsPeers: true},
	{name: document.SeriesMemory, title: "Resident memory, MiB", header: "memory MiB"},
	{name: document.SeriesGPUUtilization, title: "GPU time busy", header: "GPU busy", unit: "share", tellsPeers: true},
	{name: document.SeriesGPUPower, title: "Power of each GPU, W", header: "GPU W"},
	{name: document.SeriesGPUClock, title: "GPU clock, MHz", header: "GPU MHz"},
	{name: document.SeriesGPUTemperature, title: "GPU temperature, °C", header: "GPU °C"},
}

// Track is the timeline of an arm or of a launch, and how it is drawn.
type Track struct {
	*document.Timeline
	Name   string
	Colour int
}

// foremost lists by name the processes that have a colour of their own: those least like their peers.
func (t Track) foremost() []string {
	return slices.Sorted(slices.Values(t.Processes[:min(len(t.Processes), chart.Colours)]))
}

// timeAxis is what the charts of a card share.
type timeAxis struct {
	label   string
	seconds float64
	marks   []chart.Mark
}

// TimeCard draws tracks over one another, and the processes of each in charts of its own. It has no heading yet.
func TimeCard(tracks []Track, axisLabel string) page.TimeCard {
	axis := timeAxis{label: axisLabel}
	for _, track := range tracks {
		axis.seconds = max(axis.seconds, track.Seconds)
	}
	log := logOf(tracks)
	axis.marks = marksOf(log, axis.seconds)
	card := page.TimeCard{Log: logTable(log)}
	withProcesses := slices.DeleteFunc(slices.Clone(tracks), func(t Track) bool { return len(t.Processes) == 0 })
	if len(withProcesses) > maxProcessTracks {
		card.Note = fmt.Sprintf("The processes of the first %d arms are drawn.", maxProcessTracks)
		withProcesses = withProcesses[:maxProcessTracks]
	}
	for _, kind := range seriesKinds {
		c := axis.newChart(kind)
		for _, track := range tracks {
			c.Series = append(c.Series, lineOf(track, kind, "", chart.Series{Name: track.Name, Colour: track.Colour}))
		}
		if highest(c) > 0 {
			card.Charts = append(card.Charts, c.LaidOut()...)
		}
		card.ProcessCharts = append(card.ProcessCharts, axis.processCharts(withProcesses, kind)...)
	}
	return card
}

func (a timeAxis) newChart(kind seriesKind) *chart.Chart {
	return &chart.Chart{
		Title: kind.title, XLabel: a.label, YUnit: kind.unit, YFromZero: true, XUpTo: a.seconds,
		Marks: slices.Clone(a.marks),
	}
}

// processCharts share a scale, so that the arms can be compared.
func (a timeAxis) processCharts(tracks []Track, kind seriesKind) (laidOut []*chart.Chart) {
	var charts []*chart.Chart
	for _, track := range tracks {
		c := a.newChart(kind)
		c.Title += ": " + track.Name
		foremost := track.foremost()
		for _, process := range track.Processes[len(foremost):] {
			c.Series = append(c.Series, lineOf(track, kind, process, chart.Series{Faint: true}))
		}
		for at, process := range foremost {
			c.Series = append(c.Series, lineOf(track, kind, process, chart.Series{Name: process, Colour: at}))
		}
		if others := len(track.Processes) - len(foremost); others > 0 {
			c.Note = fmt.Sprintf("Grey lines are %d of the %d other processes, which behave more alike.",
				others, others+track.OmittedProcesses)
		}
		charts = append(charts, c)
	}
	top := highest(charts...)
	for _, c := range charts {
		if c.YUpTo = top; top > 0 {
			laidOut = append(laidOut, c.LaidOut()...)
		}
	}
	return laidOut
}

func highest(charts ...*chart.Chart) (top float64) {
	for _, c := range charts {
		for _, s := range c.Series {
			for _, p := range s.Points {
				top = max(top, p.Y)
			}
		}
	}
	return top
}

// lineOf puts each value in the middle of its step.
func lineOf(track Track, kind seriesKind, process string, style chart.Series) *chart.Series {
	series := track.Find(kind.name, process)
	style.Joined = true
	style.Figure = "mean " + kind.shown(series.Mean)
	for i, value := range series.Values {
		from := float64(i) * series.StepSeconds
		at := document.Number(from+min(from+series.StepSeconds, track.Seconds)) / 2
		style.Add(at, value, fmt.Sprintf("%s: %s at %s s", style.Name, kind.shown(value), figure.Plain(at)))
	}
	return &style
}

// loggedLine is one of a track's.
type loggedLine struct {
	document.LogLine
	track string
}

// logOf keeps warnings and errors before other lines, and lists them in time order.
func logOf(tracks []Track) []loggedLine {
	var grave, others []loggedLine
	for _, track := range tracks {
		for _, line := range track.Log {
			if line.Level == document.LevelOther {
				others = append(others, loggedLine{LogLine: line, track: track.Name})
			} else {
				grave = append(grave, loggedLine{LogLine: line, track: track.Name})
			}
		}
	}
	lines := slices.Concat(grave, others)
	lines = lines[:min(len(lines), maxLogRows)]
	slices.SortStableFunc(lines, func(a, b loggedLine) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return lines
}

// marksOf gives lines that are close in time one label, such as 2–4.
func marksOf(log []loggedLine, seconds float64) (marks []chart.Mark) {
	first := 0
	for i, line := range log {
		marks = append(marks, chart.Mark{X: line.Seconds})
		if line.Seconds-log[first].Seconds > markRoom*seconds {
			first = i
		}
		marks[first].Label = fmt.Sprint(first + 1)
		if i > first {
			marks[first].Label += fmt.Sprint("–", i+1)
		}
	}
	return marks
}

func logTable(log []loggedLine) *page.Table {
	t := page.NewTable("", page.Figures("#", "at"), page.Text("arm", "written by", "line"))
	for i, line := range log {
		writer := line.Launch
		if line.Process != "" {
			writer += "/" + line.Process
		}
		if line.Launches > 1 {
			writer += fmt.Sprintf(" and %d more", line.Launches-1)
		}
		t.Add(fmt.Sprint(i+1), fmt.Sprintf("%.1f s", line.Seconds), line.track, writer, text.Line(line.Text))
	}
	return t
}
