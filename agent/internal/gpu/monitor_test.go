package gpu

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fakeDriver answers by the time since it was made.
type fakeDriver struct {
	began time.Time
	read  func(elapsed time.Duration) ([]Reading, error)
	// refusesToFollow stands for a driver that lacks one of the gauges.
	refusesToFollow bool
	follows         int
	processes       []Process
}

var twoGPUs = []*pb.Gpu{{Index: 0, Uuid: "GPU-aa"}, {Index: 1, Uuid: "GPU-ab"}}

func (f *fakeDriver) List(context.Context) ([]*pb.Gpu, error)      { return twoGPUs, nil }
func (f *fakeDriver) Processes(context.Context) ([]Process, error) { return f.processes, nil }
func (f *fakeDriver) Memory(context.Context) ([]Reading, error)    { return f.read(time.Since(f.began)) }

func (f *fakeDriver) Follow(ctx context.Context, _ []*pb.Gpu, interval time.Duration, each func(Reading)) {
	f.follows++
	// A first reading takes a moment.
	for pause := time.Millisecond; !f.refusesToFollow && ctx.Err() == nil; pause = interval {
		time.Sleep(pause)
		readings, err := f.Memory(ctx)
		if err != nil {
			return
		}
		for _, reading := range readings {
			each(reading)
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
		Equal(t, "memory is known", m.Watch(t.Context())()[0].MaxMemoryMib != nil, false)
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
		stopLong := m.Watch(t.Context())
		time.Sleep(2100 * time.Millisecond)
		short := m.Watch(t.Context())()[0]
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
		read:      func(time.Duration) ([]Reading, error) { return using(1), nil },
		processes: []Process{{"GPU-aa", "7", "neighbour"}, {"GPU-ab", "8", "trainer"}},
	}).Idle(t.Context())
	Must(t, err)
	Equal(t, "foreign", fmt.Sprint(idle.Foreign), "[a foreign process was on GPU 1: trainer (pid 8)]")
}
