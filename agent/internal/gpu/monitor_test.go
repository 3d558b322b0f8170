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
	began       time.Time
	read        func(elapsed time.Duration) ([]Reading, error)
	sampleError error
	processes   []Process
}

var twoGPUs = []*pb.Gpu{{Index: 0, Uuid: "GPU-aa"}, {Index: 1, Uuid: "GPU-ab"}}

func (f *fakeDriver) List(context.Context) ([]*pb.Gpu, error)      { return twoGPUs, nil }
func (f *fakeDriver) Processes(context.Context) ([]Process, error) { return f.processes, nil }
func (f *fakeDriver) Memory(context.Context) ([]Reading, error)    { return f.read(time.Since(f.began)) }

func (f *fakeDriver) Sample(ctx context.Context) ([]Reading, error) {
	if f.sampleError != nil {
		return nil, f.sampleError
	}
	return f.Memory(ctx)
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
			stop := m.Watch(t.Context(), func(err error) { inPhase = err })
			time.Sleep(2 * time.Second)
			Equal(t, name+": samples", stop()[0].Samples, 2)
			_, atStop := m.AwaitRelease(t.Context(), before)
			for _, err := range []error{inPhase, atStop} {
				Equal(t, name+": unreadable", errors.Is(err, ErrUnreadable), c.unreadable)
				Says(t, fmt.Sprint(err), c.says)
			}
		})
	}
}

func TestWhatADriverNeverGaveIsOnlyUnknown(t *testing.T) {
	m := monitorOf(&fakeDriver{
		read:        func(time.Duration) ([]Reading, error) { return []Reading{{UUID: "GPU-ab"}}, nil },
		sampleError: errors.New("not a valid field"),
	})
	before, err := m.Idle(t.Context())
	Must(t, err)
	usage := m.Watch(t.Context(), func(err error) { t.Error(err) })()
	Equal(t, "memory is known", usage[0].MaxMemoryMib != nil, false)
	_, err = m.AwaitRelease(t.Context(), before)
	Must(t, err)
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
