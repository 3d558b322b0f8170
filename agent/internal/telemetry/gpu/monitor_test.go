package gpu

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fakeDriver answers by the time since it was made.
type fakeDriver struct {
	Driver
	began time.Time
	read  func(elapsed time.Duration) ([]Reading, error)
	// refusesToFollow stands for a driver that lacks one of the gauges.
	refusesToFollow bool
	follows         int
	processes       func(elapsed time.Duration) []Process
	// buffered is how many readings it gives at once.
	buffered int
}

var twoGPUs = []*pb.Gpu{{Index: 0, Uuid: "GPU-aa"}, {Index: 1, Uuid: "GPU-ab"}}

func (f *fakeDriver) Processes(context.Context, []*pb.Gpu) ([]Process, error) {
	if f.processes == nil {
		return nil, nil
	}
	return f.processes(time.Since(f.began)), nil
}

func (f *fakeDriver) Memory(context.Context, []*pb.Gpu) ([]Reading, error) {
	return f.read(time.Since(f.began))
}

func (f *fakeDriver) Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading)) {
	f.follows++
	var buffer []Reading
	// A first reading takes a moment.
	for pause := time.Millisecond; !f.refusesToFollow && ctx.Err() == nil; pause = interval {
		time.Sleep(pause)
		readings, err := f.Memory(ctx, gpus)
		if err != nil {
			return
		}
		for _, reading := range readings {
			reading.At = time.Now()
			buffer = append(buffer, reading)
		}
		if len(buffer) >= f.buffered {
			for _, reading := range buffer {
				each(reading)
			}
			buffer = nil
		}
	}
}

// monitorOf owns GPU 1.
func monitorOf(driver *fakeDriver) *Monitor {
	driver.began = time.Now()
	return &Monitor{Driver: driver, GPUs: twoGPUs[1:], ReleaseTimeout: time.Minute}
}

func using(mib float64) []Reading {
	return []Reading{{UUID: "GPU-ab", Gauges: map[Gauge]float64{MemoryUsed: mib}}}
}

func TestAGPUThatCanNoLongerBeRead(t *testing.T) {
	for name, c := range map[string]struct {
		readings   []Reading
		err        error
		unreadable bool
		says       string
	}{
		"the driver fails":       {nil, errors.New("exit status 9"), true, "exit status 9"},
		"the driver hangs":       {nil, errHung, true, "no answer"},
		"the card is not listed": {[]Reading{{UUID: "GPU-aa"}}, nil, true, "does not list GPU 1"},
		"its memory is lost":     {[]Reading{{UUID: "GPU-ab"}}, nil, true, "memory of GPU 1"},
		"no descriptor to ask":   {nil, syscall.EMFILE, false, "ulimit -n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := monitorOf(&fakeDriver{read: func(elapsed time.Duration) ([]Reading, error) {
				if elapsed < time.Second {
					return using(1), nil
				}
				return c.readings, c.err
			}})
			before, err := m.Idle(t.Context())
			Must(t, err)
			var inPhase error
			stop := m.Follow(t.Context(), func(err error) { inPhase = err })
			time.Sleep(3 * time.Second)
			stop()
			_, atStop := m.AwaitRelease(t.Context(), before)
			for _, err := range []error{inPhase, atStop} {
				Equal(t, name+": unreadable", errors.Is(err, ErrUnreadable), c.unreadable)
				Says(t, fmt.Sprint(err), c.says)
			}
		})
	}
}

func TestWhatADriverNeverGaveIsOnlyUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := monitorOf(&fakeDriver{
			read:            func(time.Duration) ([]Reading, error) { return []Reading{{UUID: "GPU-ab"}}, nil },
			refusesToFollow: true,
		})
		before, err := m.Idle(t.Context())
		Must(t, err)
		defer m.Follow(t.Context(), func(err error) { t.Error(err) })()
		Equal(t, "memory is known", watching(t, m)()[0].MaxMemoryMib != nil, false)
		_, err = m.AwaitRelease(t.Context(), before)
		Must(t, err)
	})
}

func TestPhasesShareOneReaderAndGetOnlyTheirOwnReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		driver := &fakeDriver{read: func(elapsed time.Duration) ([]Reading, error) {
			return using(float64(elapsed.Milliseconds())), nil
		}}
		m := monitorOf(driver)
		stopFollowing := m.Follow(t.Context(), func(err error) { t.Error(err) })
		stopLong := watching(t, m)
		time.Sleep(2100 * time.Millisecond)
		short := watching(t, m)()[0]
		Equal(t, "the one reading of a short phase", fmt.Sprint(short.Samples, *short.MaxMemoryMib), "1 2251")
		Equal(t, "the readings of a long one", stopLong()[0].Samples, 10)
		stopFollowing()
		Equal(t, "readers", driver.follows, 1)
	})
}

func TestMemoryMustComeBack(t *testing.T) {
	for _, c := range []struct {
		heldMiB       float64
		heldFor, took time.Duration
		says          string
	}{
		{200, time.Hour, 0, "<nil>"},
		{5000, 10 * time.Second, 10 * time.Second, "<nil>"},
		{5000, time.Hour, time.Minute + pollInterval, "GPU 1 still holds 5000 MiB"},
	} {
		synctest.Test(t, func(t *testing.T) {
			driver := &fakeDriver{read: func(elapsed time.Duration) ([]Reading, error) {
				if elapsed < c.heldFor {
					return using(100 + c.heldMiB), nil
				}
				return using(100), nil
			}}
			_, err := monitorOf(driver).AwaitRelease(t.Context(), Idle{usedMiB: map[string]float64{"GPU-ab": 100}})
			Says(t, fmt.Sprint(err), c.says)
			Equal(t, "the wait", time.Since(driver.began), c.took)
		})
	}
}

func TestOnlyProcessesOnItsOwnGPUsAreForeign(t *testing.T) {
	idle, err := monitorOf(&fakeDriver{
		read: func(time.Duration) ([]Reading, error) { return using(1), nil },
		processes: func(time.Duration) []Process {
			return []Process{{"GPU-aa", "7", "neighbour", 0}, {"GPU-ab", "8", "trainer", 0}}
		},
	}).Idle(t.Context())
	Must(t, err)
	Equal(t, "foreign", fmt.Sprint(idle.Foreign), "[a foreign process was on GPU 1: trainer (pid 8)]")
}

func TestReadingsThatComeLateAreDatedByTheirOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The card draws 100 W in the first phase, 700 W in the second, and so on.
		const length = 6 * time.Second
		watts := 100.0
		var changed sync.Mutex
		m := monitorOf(&fakeDriver{buffered: 40, read: func(time.Duration) ([]Reading, error) {
			changed.Lock()
			defer changed.Unlock()
			return []Reading{{UUID: "GPU-ab", Gauges: map[Gauge]float64{Power: watts}}}, nil
		}})
		draw := func(now float64) {
			changed.Lock()
			defer changed.Unlock()
			watts = now
		}
		defer m.Follow(t.Context(), func(err error) { t.Error(err) })()
		for _, want := range []float64{100, 700, 100, 700} {
			draw(want)
			stop := watching(t, m)
			time.Sleep(length + 10*time.Millisecond)
			draw(50)
			usage := stop()[0]
			Near(t, "the mean power", *usage.MeanPowerW, want, 1e-6)
			AtLeast(t, "readings", usage.Samples, 20)
		}
	})
}

func TestWithNoFigureForMemoryThatOfProcessesMustComeBack(t *testing.T) {
	for heldFor, says := range map[time.Duration]string{10 * time.Second: "<nil>", time.Hour: "still holds 5000 MiB"} {
		synctest.Test(t, func(t *testing.T) {
			driver := &fakeDriver{
				read: func(time.Duration) ([]Reading, error) { return []Reading{{UUID: "GPU-ab"}}, nil },
				processes: func(elapsed time.Duration) []Process {
					desktop := Process{"GPU-ab", "7", "desktop", 900}
					if elapsed == 0 || elapsed >= heldFor {
						return []Process{desktop}
					}
					return []Process{desktop, {"GPU-ab", "8", "worker", 5000}}
				},
			}
			m := monitorOf(driver)
			before, err := m.Idle(t.Context())
			Must(t, err)
			time.Sleep(time.Second)
			_, err = m.AwaitRelease(t.Context(), before)
			Says(t, fmt.Sprint(err), says)
			AtLeast(t, "the wait", time.Since(driver.began), 10*time.Second)
		})
	}
}

func watching(t *testing.T, m *Monitor) (stop func() []*pb.GpuUsage) {
	_, stop = m.Watch(t.Context())
	return stop
}
