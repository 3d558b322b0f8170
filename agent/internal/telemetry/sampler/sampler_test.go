package sampler

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// phase gathers what a sampler sends, as second=value by process and gauge.
type phase struct {
	began time.Time
	// From pauseAt on, the clock stands still for pause.
	pauseAt, pause time.Duration

	mu      sync.Mutex
	points  map[string]string
	records []*pb.Samples
}

func newPhase() *phase { return &phase{began: time.Now(), points: map[string]string{}} }

func (p *phase) clock() (time.Duration, bool) {
	waited := min(max(0, time.Since(p.began)-p.pauseAt), p.pause)
	return time.Since(p.began) - waited, waited == 0 || waited == p.pause
}

func (p *phase) take(samples *pb.Samples) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.records = append(p.records, samples)
	for _, process := range samples.Processes {
		for _, series := range process.Series {
			for i, second := range series.Seconds {
				p.points[process.Name+" "+series.Gauge.String()] += fmt.Sprintf("%d=%g ", second, series.Values[i])
			}
		}
	}
}

func (p *phase) run(t *testing.T, length time.Duration, sources ...Source) *Sampler {
	s := Start(t.Context(), p.clock, sources, &Log{}, p.take)
	time.Sleep(length)
	s.Stop()
	Equal(t, "time that the phase took", time.Since(p.began), length)
	return s
}

func waiting(process string, value float64) []*pb.Reading {
	return []*pb.Reading{{Process: process, Gauge: pb.Gauge_GAUGE_WAITING_REQUESTS, Value: value}}
}

func TestASlowOrHungSourceLeavesAGapOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPhase()
		taking := func(process string, delay time.Duration) Source {
			reads := 0.0
			return Source{First: Interval / 2, Every: Interval, Read: func(ctx context.Context) []*pb.Reading {
				reads++
				select {
				case <-time.After(delay):
					return waiting(process, reads)
				case <-ctx.Done():
					return nil
				}
			}}
		}
		absurd := OfHost(func(context.Context) []*pb.Reading {
			return append(waiting("absurd", math.NaN()), waiting("absurd", 1e300)...)
		})
		s := p.run(t, 5*time.Second, taking("quick", 0), taking("slow", 1200*time.Millisecond),
			taking("hung", time.Hour), absurd)
		Equal(t, "records during the phase", len(p.records), 1)
		usage := s.Finish(nil, map[string]float64{"hung": 2})
		Equal(t, "points", fmt.Sprint(p.points), fmt.Sprint(map[string]string{
			"quick GAUGE_WAITING_REQUESTS": "0=1 1=2 2=3 3=4 4=5 ", "slow GAUGE_WAITING_REQUESTS": "1=1 3=2 ",
		}))
		Equal(t, "mean", usage["quick"].Gauges[metric.GaugeWaiting], 3)
		Equal(t, "CPU seconds", usage["hung"].GetCpuSeconds(), 2)
		Equal(t, "CPU seconds are unknown", usage["quick"].CpuSeconds == nil, true)
	})
}

func TestReadingsGoOnThePhasesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPhase()
		p.pauseAt, p.pause = 600*time.Millisecond, time.Minute
		read := func(context.Context) []*pb.Reading {
			elapsed, running := p.clock()
			Equal(t, "it is this launch's turn", running, true)
			return []*pb.Reading{
				{Gauge: pb.Gauge_GAUGE_CPU, Value: 2 * elapsed.Seconds()},
				{Gauge: pb.Gauge_GAUGE_GPU_POWER_W, Value: math.Round(elapsed.Seconds()), AgeUs: 1_500_000},
			}
		}
		s := p.run(t, time.Minute+2500*time.Millisecond, OfHost(read))
		time.Sleep(2 * time.Second)
		s.Finish([]*pb.Reading{
			{Gauge: pb.Gauge_GAUGE_CPU, Value: 4.25, AgeUs: 2_000_000},
			{Gauge: pb.Gauge_GAUGE_GPU_POWER_W, Value: 7, AgeUs: 2_200_000},
			{Gauge: pb.Gauge_GAUGE_GPU_POWER_W, Value: 9},
		}, nil)
		Equal(t, "cores", p.points[" GAUGE_CPU"], "0=2 1=2 2=1 ")
		Equal(t, "power", p.points[" GAUGE_GPU_POWER_W"], "0=2 2=7 ")
		Equal(t, "length", p.records[0].ElapsedUs, 2_500_000)
	})
}
