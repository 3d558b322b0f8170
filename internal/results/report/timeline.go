package report

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	// The lanes that get a time axis in a browser, and in a terminal.
	maxTimeCards  = 8
	maxTimeTables = 3
	// notableGrowth is the factor, from a launch's start to its end, that brings a lane or a series forward.
	notableGrowth = 1.5
)

// course is a series in three figures: the means of its first, middle and last fifth.
type course struct{ start, middle, end document.Number }

// courseOf is known for a series of at least three values.
func courseOf(s document.TimeSeries) (c course, known bool) {
	values := s.Known()
	if len(values) < 3 {
		return c, false
	}
	part := max(1, len(values)/5)
	meanFrom := func(at int) document.Number { return document.Number(stat.Mean(values[at:at+part], nil)) }
	last := len(values) - part
	return course{start: meanFrom(0), middle: meanFrom(last / 2), end: meanFrom(last)}, true
}

func (c course) grew() bool  { return c.end > notableGrowth*c.start }
func (c course) moved() bool { return c.grew() || c.start > notableGrowth*c.end }

// slowdown words the latency of an arm that grew most, if any grew notably.
func slowdown(tracks []Track) (sentence string) {
	worst := document.Number(0)
	for _, track := range tracks {
		for _, m := range []*metric.Metric{metric.TPOT, metric.TTFT, metric.E2E} {
			if c, known := courseOf(track.Find(m.Name, "")); known && c.grew() && c.end/c.start > worst {
				worst = c.end / c.start
				sentence = fmt.Sprintf("%s: %s %s at the start, %s at the end",
					track.Name, m.Name, figure.Quantity(c.start, m.Unit), figure.Quantity(c.end, m.Unit))
			}
		}
	}
	return sentence
}

// tracksOf gives those of the arms that are drawn.
func (v view) tracksOf(lane string) (tracks []Track) {
	for at, letter := range v.drawn(lane) {
		if t := v.Lanes[lane].Arms[letter].Timeline; t != nil {
			tracks = append(tracks, Track{Name: v.armName(letter), Colour: at, Timeline: t})
		}
	}
	return tracks
}

// timedLanes lists those that have a time axis: first those in which an arm slowed down, and then the gravest.
func (v view) timedLanes() []string {
	var slowed, others []string
	for _, name := range v.lanesByAttention() {
		switch tracks := v.tracksOf(name); {
		case len(tracks) == 0:
		case slowdown(tracks) != "":
			slowed = append(slowed, name)
		default:
			others = append(others, name)
		}
	}
	return append(slowed, others...)
}

// timeSection draws the measured phases on a time axis.
func (v view) timeSection() *page.Section {
	s := &page.Section{
		ID: "time", Title: "Over time",
		Lead: "Each line is the mean of an arm's launches, second by second. A request counts at the time it was " +
			"sent. Numbered marks are lines of the server's log. " + v.drawnNote(),
	}
	lanes := v.timedLanes()
	if len(lanes) > maxTimeCards {
		s.Note = fmt.Sprintf("The first %d of %d lanes; the JSON report has all.", maxTimeCards, len(lanes))
	}
	for at, name := range lanes[:min(len(lanes), maxTimeCards)] {
		card := TimeCard(v.tracksOf(name), "seconds measured")
		card.Name = name
		card.Load = loadAndCache(v.Lanes[name])
		card.Figure = slowdown(v.tracksOf(name))
		card.Note = strings.TrimSpace(card.Note + " " + v.untimedNote(name))
		card.Open = at == 0
		s.Times = append(s.Times, card)
	}
	return s
}

// untimedNote accounts for the arms that a lane's time charts lack.
func (v view) untimedNote(lane string) string {
	var names []string
	for _, letter := range v.drawn(lane) {
		if v.Lanes[lane].Arms[letter].Timeline == nil {
			names = append(names, v.armName(letter))
		}
	}
	if names == nil {
		return ""
	}
	return "Measured for less than a second, and so not drawn: " + joinedWithAnd(names) + "."
}

// timelineTables says in figures how launches changed as they went on, for a terminal.
func (r result) timelineTables() []*page.Table {
	v := newView(r.Document)
	courses := page.NewTable("Over time (means of the first, middle and last fifth of a launch)",
		page.Text("lane", "arm", "what"), page.Figures("start", "middle", "end"))
	var others []*page.Table
	lanes := v.timedLanes()
	for _, name := range lanes[:min(len(lanes), maxTimeTables)] {
		tracks := v.tracksOf(name)
		addCourses(courses, name, tracks)
		log := logTable(logOf(tracks))
		log.Title = "Logged during " + name
		others = append(others, processTable(name, tracks), log)
	}
	return page.Filled(append([]*page.Table{courses}, others...)...)
}

// addCourses gives ttft and tpot, or e2e in their absence, and whatever else moved in any of the arms.
func addCourses(t *page.Table, lane string, tracks []Track) {
	for _, kind := range seriesKinds {
		isWorthARow := func(track Track) bool {
			c, known := courseOf(track.Find(kind.name, ""))
			if kind.name == metric.E2E.Name {
				return known && len(track.Find(metric.TPOT.Name, "").Values) == 0
			}
			return known && (kind.name == metric.TTFT.Name || kind.name == metric.TPOT.Name || c.moved())
		}
		if !slices.ContainsFunc(tracks, isWorthARow) {
			continue
		}
		for _, track := range tracks {
			series := track.Find(kind.name, "")
			if c, known := courseOf(series); known {
				t.Add(lane, track.Name, kind.header, kind.shown(c.start), kind.shown(c.middle), kind.shown(c.end))
			} else if len(series.Known()) > 0 {
				t.Add(lane, track.Name, kind.header, "too short", "", "")
			}
		}
	}
}

// processTable has the few means of each process that tell a slow one from its peers.
func processTable(lane string, tracks []Track) *page.Table {
	kinds := slices.DeleteFunc(slices.Clone(seriesKinds), func(kind seriesKind) bool { return !kind.tellsPeers })
	t := page.NewTable("Processes during "+lane+" (means)", page.Text("arm", "process"))
	for _, kind := range kinds {
		t.Columns = append(t.Columns, page.Figures(kind.header)...)
	}
	for _, track := range tracks {
		if len(track.Processes) > len(track.foremost()) {
			t.Note = fmt.Sprintf("Of each arm, the %d that are least like their peers.", len(track.foremost()))
		}
		for _, process := range track.foremost() {
			row := []string{track.Name, process}
			for _, kind := range kinds {
				row = append(row, kind.shown(track.Find(kind.name, process).Mean))
			}
			t.Add(row...)
		}
	}
	return t.Tidy()
}
