package page

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/chart"
)

// Section is an entry of a page's contents. Its parts are shown in this order.
type Section struct {
	ID, Title, Lead string
	Failures        []Verbatim
	Paste           string
	List            []string
	Forests         []*chart.Forest
	Arms            []ArmCard
	Bars            []*chart.Bars
	Charts          []*chart.Chart
	Times           []TimeCard
	Lanes           []LaneCard
	Note            string
	Terms           []Term
	Tables          []*Table
	Cases           []DifferingCase
	// Folded is set for one that does not bear on what to do, such as the noise. It shows its title until it is opened.
	Folded bool
}

// AddSections adds those that have something to show.
func (p *Page) AddSections(sections ...*Section) {
	p.Sections = append(p.Sections, slices.DeleteFunc(sections, (*Section).isEmpty)...)
}

func (s *Section) isEmpty() bool {
	return len(s.Failures)+len(s.Paste)+len(s.List)+len(s.Forests)+len(s.Arms)+len(s.Bars)+len(s.Charts)+
		len(s.Times)+len(s.Lanes)+len(s.Terms)+len(s.Tables)+len(s.Cases) == 0
}

// ArmCard introduces an arm.
type ArmCard struct {
	Name, Role, Verdict string
	// Style is how the charts draw it.
	Style            *chart.Series
	Own              []string
	Server, Metadata string
}

// LaneCard shows a lane. One past the page's room has no more than its first line and its findings.
type LaneCard struct {
	Name, Verdict, Load, Figure string
	Open                        bool
	Findings                    []string
	Charts                      []*chart.Chart
	Metrics                     *Table
}

// TimeCard shows charts that share a time axis, and the lines of the log that are marked on it.
type TimeCard struct {
	Name, Load, Figure, Note string
	Open                     bool
	// Charts are of whole arms. In ProcessCharts, each arm's follow one another.
	Charts, ProcessCharts []*chart.Chart
	Log                   *Table
}

// DifferingCase is a case that is not the same in a pair of launches.
type DifferingCase struct {
	Lane, Case, Place string
	Reasons           []string
	// Where says where the outputs part. Sides holds the answers, if that is in them.
	Where string
	Sides []Side
}

// Side is one arm's answer.
type Side struct {
	Arm, Launch string
	Style       *chart.Series
	Pieces      []Piece
}

// Piece is a stretch of an answer. One that is marked and empty is where only the other answer has text.
type Piece struct {
	Text          string
	Marked, First bool
}
