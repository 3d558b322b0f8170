package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const minuteUs = 60e6

func prepare(t *testing.T, site Site, arm *pb.Arm) *local {
	t.Helper()
	site.Secrets = NewSecrets(map[string]string{"KEY": "hunter2"})
	site.Scratch = t.TempDir()
	deployment, err := site.Prepare(arm)
	Must(t, err)
	l := deployment.(*local)
	t.Cleanup(l.release)
	return l
}

// answers gives the same answer to each check, after calling onHealth.
type answers struct {
	health, serving error
	onHealth        func()
}

func (a answers) CheckHealth(context.Context) error {
	if a.onHealth != nil {
		a.onHealth()
	}
	return a.health
}

func (a answers) CheckServing(context.Context) error     { return a.serving }
func (answers) StartupEnd(healthyAt time.Time) time.Time { return healthyAt }

func (answers) Get(context.Context, string) ([]byte, error) { return nil, errors.ErrUnsupported }

func discard(*pb.Record) {}

func TestVariablesAreFilledInAndSecretsStayOutOfTheRecord(t *testing.T) {
	l := prepare(t, Site{Files: "/f/${x}", GPUs: []*pb.Gpu{{Index: 2}, {Index: 3}}}, &pb.Arm{
		Command: []string{"${port}", "${gpus}", "${files}", "${secret:KEY}", "$${port}"},
		Env:     map[string]string{"TOKEN": "${secret:KEY}"}, ApiKey: "${secret:KEY}",
		Metrics: []string{"http://localhost:${port}/m"},
	})
	number := l.ports["port"].number
	Equal(t, "command", strings.Join(l.record.Command, " "), fmt.Sprint(number, " 2,3 /f/${x} ${secret:KEY} ${port}"))
	Equal(t, "environment", fmt.Sprint(l.record.Env),
		"map[CUDA_DEVICE_ORDER:PCI_BUS_ID CUDA_VISIBLE_DEVICES:2,3 TOKEN:${secret:KEY}]")
	Equal(t, "address", l.arm.Url, fmt.Sprint("http://127.0.0.1:", number))
	Equal(t, "metrics", l.arm.Metrics[0], fmt.Sprintf("http://localhost:%d/m", number))
	Equal(t, "key", l.arm.ApiKey, "hunter2")
	err := (&port{host: Loopback, number: number}).claim(1)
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
		visible, set := prepare(t, c.site, &pb.Arm{Env: c.env}).record.Env["CUDA_VISIBLE_DEVICES"]
		Equal(t, "devices, and whether they are set", fmt.Sprintf("%q %v", visible, set), c.want)
	}
}

func TestTheWaitForAServer(t *testing.T) {
	script := []string{"script"}
	unhealthy, notServing := answers{health: errors.New("HTTP 503")}, answers{serving: engine.ErrNotServing}
	for name, c := range map[string]struct {
		arm     *pb.Arm
		answers answers
		want    error
		took    time.Duration
	}{
		"ready":              {&pb.Arm{}, answers{}, nil, 0},
		"a wrong key":        {&pb.Arm{}, answers{health: engine.ErrUnauthorized}, engine.ErrUnauthorized, 0},
		"never healthy":      {&pb.Arm{}, unhealthy, os.ErrDeadlineExceeded, runningReadyTimeout},
		"a url and teardown": {&pb.Arm{Teardown: script}, notServing, os.ErrDeadlineExceeded, runningReadyTimeout},
		"a url and setup":    {&pb.Arm{Setup: script}, notServing, os.ErrDeadlineExceeded, time.Minute},
		"a command":          {&pb.Arm{Command: script}, notServing, os.ErrDeadlineExceeded, time.Minute},
		"a trusted check":    {&pb.Arm{Ready: "/up"}, notServing, engine.ErrNotServing, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.arm.ReadyTimeoutUs = minuteUs
			began := time.Now()
			_, err := (&commands{arm: c.arm}).readiness(c.answers).await(t.Context())
			Equal(t, fmt.Sprintf("%s: %v is %v", name, err, c.want), errors.Is(err, c.want), true)
			Says(t, fmt.Sprint(err), fmt.Sprint(cmp.Or(c.answers.health, c.answers.serving)))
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
	Must(t, l.Start(t.Context(), answers{}, discard))
	Await(t, "the server ignores SIGTERM", func() bool { return len(l.Evidence().LogTail) > 0 })
	stopped := l.Stop(t.Context())
	Must(t, stopped.Leftover)
	var said []string
	for _, notice := range stopped.Notices {
		said = append(said, notice.Code+": "+notice.Message)
	}
	Says(t, said, "server_killed: the server did not stop")
	Says(t, said, "teardown_failed: the teardown of arm b exited with status 3")
	Equal(t, "log", string(l.Evidence().LogTail), "key ${secret:KEY}\n")
}

// The test's own process listens on the port, as a stranger or a container's runtime would.
func TestWhoseAListenerOutsideTheLaunchIs(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whose a socket is")
	}
	teardown := []string{"true"}
	for name, c := range map[string]struct {
		teardown          []string
		before, staysOpen bool
		refused, unproven bool
	}{
		"there before the launch": {teardown: teardown, before: true, staysOpen: true, refused: true},
		"with nothing to stop it": {staysOpen: true, refused: true},
		"gone with the teardown":  {teardown: teardown},
		"there after it":          {teardown: teardown, staysOpen: true, unproven: true},
	} {
		t.Run(name, func(t *testing.T) {
			l := prepare(t, Site{Dir: t.TempDir()}, &pb.Arm{
				Command: []string{"sleep", "600"}, Teardown: c.teardown, ReadyTimeoutUs: minuteUs,
			})
			l.portCloseTimeout = 100 * time.Millisecond
			var listener net.Listener
			listen := sync.OnceFunc(func() {
				var err error
				listener, err = net.Listen("tcp", hostPort(Loopback, l.port().number))
				Must(t, err)
				t.Cleanup(func() { listener.Close() })
			})
			if c.before {
				listen()
			}
			err := l.Start(t.Context(), answers{onHealth: listen}, discard)
			Equal(t, "refused", errors.Is(err, ErrForeignListener), c.refused)
			if !c.staysOpen {
				listener.Close()
			}
			stopped := l.Stop(t.Context())
			Equal(t, "unproven", errors.Is(stopped.Unproven, ErrForeignListener), c.unproven)
			Equal(t, "the host is unfit", stopped.Leftover != nil, c.unproven)
		})
	}
}

func TestARunOfPortsIsReservedWhole(t *testing.T) {
	run, err := reservePorts(Loopback, 9)
	Must(t, err)
	defer run.release()
	for offset := 0; offset < 9; offset += portStep {
		other := &port{host: Loopback, number: run.number + offset}
		Equal(t, fmt.Sprint("another agent can claim the port at +", offset), other.claim(1) == nil, false)
	}
}
