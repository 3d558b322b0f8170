package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const minuteUs = 60e6

func prepare(t *testing.T, site Site, arm *pb.Arm) *Launch {
	t.Helper()
	site.Secrets = NewSecrets(map[string]string{"KEY": "hunter2"})
	site.Scratch = t.TempDir()
	l, err := site.Prepare(arm)
	Must(t, err)
	t.Cleanup(l.Release)
	return l
}

func TestVariablesAreFilledInAndSecretsStayOutOfTheRecord(t *testing.T) {
	l := prepare(t, Site{Files: "/f/${x}", GPUs: []*pb.Gpu{{Index: 2}, {Index: 3}}}, &pb.Arm{
		Command: []string{"${port}", "${gpus}", "${files}", "${secret:KEY}", "$${port}"},
		Env:     map[string]string{"TOKEN": "${secret:KEY}"}, ApiKey: "${secret:KEY}",
		Metrics: []string{"http://localhost:${port}/m"},
	})
	port := l.ports["port"].number
	Equal(t, "command", strings.Join(l.Record.Command, " "), fmt.Sprint(port, " 2,3 /f/${x} ${secret:KEY} ${port}"))
	Equal(t, "environment", fmt.Sprint(l.Record.Env),
		"map[CUDA_DEVICE_ORDER:PCI_BUS_ID CUDA_VISIBLE_DEVICES:2,3 TOKEN:${secret:KEY}]")
	Equal(t, "address", l.Arm.Url, fmt.Sprint("http://127.0.0.1:", port))
	Equal(t, "metrics", l.Arm.Metrics[0], fmt.Sprintf("http://localhost:%d/m", port))
	Equal(t, "key", l.Arm.ApiKey, "hunter2")
	_, err := claimPort(port)
	Equal(t, "another agent can claim the port", err == nil, false)
}

func TestWhichGPUsAServerSees(t *testing.T) {
	for _, c := range []struct {
		site Site
		env  map[string]string
		want string
	}{
		{Site{}, nil, `"" false`},
		{Site{HideGPUs: true}, nil, `"" true`},
		{Site{GPUs: []*pb.Gpu{{Index: 1}}}, nil, `"1" true`},
		{Site{GPUs: []*pb.Gpu{{Index: 1}}}, map[string]string{"CUDA_VISIBLE_DEVICES": "7"}, `"7" true`},
	} {
		visible, set := prepare(t, c.site, &pb.Arm{Env: c.env}).Record.Env["CUDA_VISIBLE_DEVICES"]
		Equal(t, "devices, and whether they are set", fmt.Sprintf("%q %v", visible, set), c.want)
	}
}

func TestTheWaitForAServer(t *testing.T) {
	for name, c := range map[string]struct {
		answer, want error
		took         time.Duration
	}{
		"ready":       {nil, nil, 0},
		"a wrong key": {engine.ErrUnauthorized, engine.ErrUnauthorized, 0},
		"never ready": {errors.New("HTTP 503"), os.ErrDeadlineExceeded, runningReadyTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := &Launch{Arm: &pb.Arm{ReadyTimeoutUs: minuteUs}}
			began := time.Now()
			err := l.AwaitReady(t.Context(), func(context.Context) error { return c.answer })
			Equal(t, fmt.Sprintf("%s: %v is %v", name, err, c.want), errors.Is(err, c.want), true)
			Says(t, fmt.Sprint(err), fmt.Sprint(c.answer))
			Near(t, name+": seconds", time.Since(began).Seconds(), c.took.Seconds(), 2*readyPoll.Seconds())
		})
	}
}

func TestOnlyAServerThatTheArmMayHaveStartedIsWaitedForLong(t *testing.T) {
	script := []string{"script"}
	for name, c := range map[string]struct {
		arm  *pb.Arm
		took time.Duration
	}{
		"a command":          {&pb.Arm{Command: script}, time.Minute},
		"a url and setup":    {&pb.Arm{Setup: script}, time.Minute},
		"a url and teardown": {&pb.Arm{Teardown: script}, runningReadyTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.arm.ReadyTimeoutUs = minuteUs
			l := &Launch{Arm: c.arm}
			began := time.Now()
			err := l.AwaitServing(t.Context(), began, func(context.Context) error { return engine.ErrNotServing })
			Says(t, fmt.Sprint(err), "not ready within "+c.took.String())
			Near(t, name+": seconds", time.Since(began).Seconds(), c.took.Seconds(), 2*servingPoll.Seconds())
		})
	}
}

func TestWhatIsAmissAtAStopHasItsCode(t *testing.T) {
	l := prepare(t, Site{Dir: t.TempDir()}, &pb.Arm{
		Name: "b", ReadyTimeoutUs: minuteUs, StopTimeoutUs: 1000,
		Command:  []string{"sh", "-c", "trap '' TERM; echo key ${secret:KEY}; sleep 600"},
		Teardown: []string{"sh", "-c", "exit 3"},
	})
	Must(t, l.Start(t.Context(), func(*pb.Log) {}))
	Await(t, "the server ignores SIGTERM", func() bool { return len(l.LogTail()) > 0 })
	notices, err := l.Stop()
	Must(t, err)
	var said []string
	for _, notice := range notices {
		said = append(said, notice.Code+": "+notice.Message)
	}
	Says(t, said, "server_killed: the server did not stop")
	Says(t, said, "teardown_failed: the teardown of arm b exited with status 3")
	Equal(t, "log", string(l.LogTail()), "key ${secret:KEY}\n")
}

func TestAStrangerOnThePortIsNotMeasured(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whose a socket is")
	}
	l := prepare(t, Site{Dir: t.TempDir()}, &pb.Arm{Command: []string{"sleep", "600"}, ReadyTimeoutUs: minuteUs})
	stranger, err := net.Listen("tcp", loopback(l.ports["port"].number))
	Must(t, err)
	defer stranger.Close()
	Must(t, l.Start(t.Context(), func(*pb.Log) {}))
	Equal(t, "the stranger is found", errors.Is(l.CheckListener(), ErrForeignListener), true)
	_, err = l.Stop()
	Must(t, err)
}

func TestWhenAPortIsTaken(t *testing.T) {
	for _, c := range []struct {
		own, foreign       int
		hasTeardown, taken bool
	}{
		{1, 0, false, false},
		{0, 1, false, true},
		{0, 1, true, false},
		{1, 1, true, true},
	} {
		Equal(t, fmt.Sprintf("%+v", c), isPortTaken(c.own, c.foreign, c.hasTeardown), c.taken)
	}
}
