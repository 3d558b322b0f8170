package document

import (
	"slices"
	"time"
)

// History is the experiments of one name over time.
type History struct {
	Query Query `json:"query"`
	// Series has those that go on first.
	Series []Series `json:"series"`
	// Points and Changes are in the order of Series, and in each the oldest come first.
	Points  []Point    `json:"points"`
	Changes []Change   `json:"changes"`
	Omitted []Omission `json:"omitted"`
}

// Query holds the filters that chose a history's points. What is empty chooses all, or the primary metric.
type Query struct {
	Labels map[string]string `json:"labels,omitempty"`
	Lane   string            `json:"lane,omitempty"`
	Metric string            `json:"metric,omitempty"`
}

// Series is the points that can be compared: one lane, load, metric, GPU model and baseline.
type Series struct {
	ID     string `json:"id"`
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
	// Arm is set where only their names tell a plan's candidates apart. Baseline is empty with one arm.
	Arm      string `json:"arm"`
	Baseline string `json:"baseline"`
	GPUModel string `json:"gpu_model"`
	// Count is of all its points, of which the document may hold only the newest.
	Count int `json:"count"`
	// Ended is set once later experiments no longer add to it.
	Ended bool `json:"ended"`
	// Scanned is how many points the scan for changes covered. It is zero where they were too few.
	Scanned int `json:"scanned"`
}

// Mention names an experiment in a history.
type Mention struct {
	Experiment string            `json:"experiment"`
	Labels     map[string]string `json:"labels"`
	Submitted  time.Time         `json:"submitted"`
}

// Point is one experiment's figure in a series.
type Point struct {
	Mention
	Series string `json:"series"`
	Arm    string `json:"arm"`
	// Value is the mean log ratio against the baseline, or with one arm its own figure.
	Value Number `json:"value"`
	// Percent is (B − A) / A. It and BaselineValue are null with one arm.
	Percent        Number `json:"percent"`
	CandidateValue Number `json:"candidate_value"`
	BaselineValue  Number `json:"baseline_value"`
	// Doubt is set where the figure is biased, or is only a bound.
	Doubt *Doubt `json:"doubt,omitempty"`
}

// ChangeStatus says how far a change has been tested.
type ChangeStatus string

// A suspect is only the scan's guess. A fresh experiment confirms or dismisses it.
const (
	Suspect   ChangeStatus = "suspect"
	Confirmed ChangeStatus = "confirmed"
	Dismissed ChangeStatus = "dismissed"
)

// Change is a step in a series. It mentions the first experiment after the step.
type Change struct {
	Mention
	Series string `json:"series"`
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
	// Percent is the confirmation's once that has confirmed the change, and until then ScanPercent.
	Percent     Number `json:"percent"`
	ScanPercent Number `json:"scan_percent"`
	// T is the scan's statistic. It is null for points with no noise at all.
	T Number `json:"t"`
	// Direction is better or worse, and empty for a metric that is neither.
	Direction string       `json:"direction"`
	Confirmed bool         `json:"confirmed"`
	Status    ChangeStatus `json:"status"`
	// Open is set for what decides the exit code: a recent suspect, or a regression that has not been won back and is
	// recent or untested.
	Open bool `json:"open"`
	// Earlier and Later are the experiments whose candidates a confirmation runs against each other.
	Earlier Point `json:"earlier"`
	Later   Point `json:"later"`
	// Test is the latest confirmation, or null.
	Test *ChangeTest `json:"test"`
	// Bisect is a command that searches the range for the cause. It is set for a confirmed regression whose
	// candidates differ in one variable.
	Bisect string `json:"bisect,omitempty"`
}

// ChangeTest is what a fresh experiment found of the later candidate against the earlier.
type ChangeTest struct {
	Study      string `json:"study"`
	Experiment string `json:"experiment"`
	Interval
	// Reason says why it left the suspect as it was.
	Reason string `json:"reason,omitempty"`
	// Explanation is set where it confirmed the change.
	Explanation
}

// Omission is an experiment, or a lane of one, that gave no point.
type Omission struct {
	Mention
	Lane   string `json:"lane"`
	Reason string `json:"reason"`
	// Open is set for what decides the exit code: a broken run that no sound one has followed.
	Open bool `json:"open"`
}

// PointsOf returns those of a series.
func (h *History) PointsOf(series string) []Point {
	from := slices.IndexFunc(h.Points, func(p Point) bool { return p.Series == series })
	if from < 0 {
		return nil
	}
	points := h.Points[from:]
	if count := slices.IndexFunc(points, func(p Point) bool { return p.Series != series }); count >= 0 {
		return points[:count]
	}
	return points
}

// SeriesOf returns the series that a change is in.
func (h *History) SeriesOf(c Change) Series {
	if at := slices.IndexFunc(h.Series, func(s Series) bool { return s.ID == c.Series }); at >= 0 {
		return h.Series[at]
	}
	return Series{ID: c.Series, Lane: c.Lane, Metric: c.Metric}
}
