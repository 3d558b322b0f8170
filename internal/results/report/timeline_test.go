package report

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestALaneThatSlowsDownWithinItsLaunchesComesFirst(t *testing.T) {
	b := resultstest.Experiment{
		Slowdowns: []float64{1, 1},
		Lanes: `[{name: steady, workload: {use: synthetic}, requests: 100},
			{name: slowing, workload: {use: synthetic}, warmup: 5, requests: 100}]`,
		Change: func(_ uint32, row *pb.Row) {
			if row.Lane == "slowing" && row.StartUs > 20e6 {
				resultstest.Delay(row, 4*resultstest.TTFTUs)
			}
		},
	}.Bundle(t)
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	Must(t, err)
	cards := newView(d).timeSection().Times
	Equal(t, "the first lane", cards[0].Name, "slowing")
	Equal(t, "its figure", cards[0].Figure, "main: ttft 100 ms at the start, 500 ms at the end")
	Equal(t, "the steady lane's figure", cards[1].Figure, "")
	rows := result{d}.timelineTables()[0].Rows
	Equal(t, "the first row", fmt.Sprint(rows[0]), "[slowing main ttft 100 ms 500 ms 500 ms]")
}

func TestLogLinesThatAreCloseShareALabel(t *testing.T) {
	var log []loggedLine
	for _, seconds := range []float64{0, 1, 2, 50, 90, 91} {
		log = append(log, loggedLine{LogLine: document.LogLine{Seconds: seconds}})
	}
	Equal(t, "marks", fmt.Sprint(marksOf(log, 100)), "[{0 1–3} {1 } {2 } {50 4} {90 5–6} {91 }]")
}
