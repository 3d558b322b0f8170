package timeline

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const second = 1_000_000

// load keeps some streams busy for a time, with requests of one length.
func load(t *Timeline, streams int, lengthUs, eachUs int64) *Timeline {
	for range streams {
		for at := int64(0); at < lengthUs; at += eachUs {
			t.AddRow(metric.NewRequest(&pb.Row{Ok: true, StartUs: at, EndUs: eachUs}, nil))
		}
	}
	t.EndPhase()
	return t
}

func samplesOf(process string, gauge pb.Gauge, elapsedUs int64, seconds []uint32, values ...float32) *pb.Samples {
	series := &pb.Series{Gauge: gauge, Seconds: seconds, Values: values}
	processes := []*pb.ProcessSamples{{Name: process, Series: []*pb.Series{series}}}
	return &pb.Samples{ElapsedUs: elapsedUs, Processes: processes}
}

func TestPhasesAreLaidEndToEndInABoundedNumberOfSteps(t *testing.T) {
	d := load(load(New(), 2, 2048*second, second), 6, 2048*second, 4*second).Describe()
	Equal(t, "seconds", d.Seconds, 4096)
	for name, want := range map[string][2]document.Number{"e2e": {1, 4}, document.SeriesInFlight: {2, 6}} {
		s := d.Find(name, "")
		Equal(t, name+": steps", len(s.Values), maxSteps)
		Equal(t, name+": the step", s.StepSeconds, 64)
		Equal(t, name+": around the middle", [2]document.Number(s.Values[31:33]), want)
	}
}

func TestALaunchThatEndsEarlyPullsNoMeanDown(t *testing.T) {
	short := load(New(), 2, 2*second, second/4)
	short.AddRow(metric.NewRequest(&pb.Row{}, nil))
	pooled := New()
	pooled.Merge(short)
	pooled.Merge(load(New(), 4, 64*second, second))
	d := pooled.Describe()
	Equal(t, "in flight", fmt.Sprint(d.Find(document.SeriesInFlight, "").Values[:4]), "[3 3 4 4]")
	Equal(t, "failed", fmt.Sprint(d.Find(document.SeriesFailed, "").Values[:4]), "[0 0.5 0 0]")
}

func TestSamplesMayComeLateAndLeaveGaps(t *testing.T) {
	line := NewLive()
	line.AddSamples("1-a", samplesOf("", pb.Gauge_GAUGE_IN_FLIGHT, 4*second, []uint32{3}, 7))
	line.AddSamples("1-a", samplesOf("", pb.Gauge_GAUGE_IN_FLIGHT, 5*second, []uint32{0, 3}, 1, 9))
	Equal(t, "so far", fmt.Sprint(line.Describe().Find(document.SeriesInFlight, "").Values), "[1 NaN NaN 8]")
}

func TestALiveLatencyCountsWhenItsRequestEnds(t *testing.T) {
	live := load(NewLive(), 1, 1, 100*second).Describe().Find("e2e", "")
	Equal(t, "the last step", live.Values[len(live.Values)-1], 100)
	Near(t, "its time", float64(len(live.Values))*live.StepSeconds, 100, live.StepSeconds)
}

func TestTheOddestProcessesAndTheGravestLinesAreKept(t *testing.T) {
	pooled := New()
	for _, launch := range []string{"1-a", "4-a"} {
		line := New()
		for replica := range 40 {
			waiting := map[int]float32{33: 9}[replica]
			process := fmt.Sprint("w/", replica)
			samples := samplesOf(process, pb.Gauge_GAUGE_WAITING_REQUESTS, 2*second, []uint32{0}, waiting)
			samples.Lines = []*pb.LogLine{{Kind: uint64(replica), Text: "routine"}}
			line.AddSamples(launch, samples)
		}
		line.AddSamples(launch, &pb.Samples{Lines: []*pb.LogLine{
			{Level: pb.LogLevel_LOG_LEVEL_ERROR, ElapsedUs: second, Text: "broke in " + launch},
		}})
		pooled.Merge(line)
	}
	d := pooled.Describe()
	Equal(t, "the oddest", d.Processes[0], "w/33")
	Equal(t, "omitted", d.OmittedProcesses, 40-maxProcesses)
	Equal(t, "series", len(d.Series), maxProcesses+1)
	Equal(t, "lines", len(d.Log), maxLines)
	Equal(t, "the last line", d.Log[maxLines-1],
		document.LogLine{Seconds: 1, Launch: "1-a", Level: document.LevelError, Text: "broke in 1-a", Launches: 2})
}

func TestAbsurdRecordsDoNoHarm(t *testing.T) {
	line := New()
	for _, us := range []int64{math.MinInt64, -1, 0, math.MaxInt64} {
		line.AddRow(metric.NewRequest(&pb.Row{StartUs: us, EndUs: math.MaxInt64}, nil))
		line.AddRow(metric.NewRequest(&pb.Row{Ok: true, StartUs: 5, EndUs: us}, nil))
		line.AddSamples("", samplesOf("p", pb.Gauge_GAUGE_CPU, us, []uint32{math.MaxUint32}, float32(math.Inf(1))))
		line.AddSamples("", samplesOf("p", pb.Gauge_GAUGE_CPU, us, []uint32{1, 2}, 1))
		line.AddSamples("", samplesOf("p", 999, us, []uint32{1}, 1))
		line.EndPhase()
	}
	encoded, err := json.Marshal(line.Describe())
	Must(t, err)
	AtMost(t, "size", len(encoded), 4000)
	Omits(t, string(encoded), `"p"`)
}

func BenchmarkAddRow(b *testing.B) {
	line := New()
	row := &pb.Row{Ok: true, EndUs: second, FirstOutputUs: new(int64(9)), CompletionTokens: new(uint32(128))}
	row.GapsUs = slices.Repeat([]uint64{5000}, 127)
	for b.Loop() {
		row.StartUs += 1000
		line.AddRow(metric.NewRequest(row, nil))
	}
}
