package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/client"
	"github.com/orchestrator/orchestrator/internal/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// lab is a fresh controller, and whatever else one benchmark starts.
type lab struct {
	*client.Client
	ctx                  context.Context
	binary, dir, address string
	controller           *child
	children             []*child
}

func inLab(binary string, run func(*lab)) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	l := &lab{ctx: ctx, binary: binary, dir: must(os.MkdirTemp(filepath.Dir(binary), ""))}
	defer os.RemoveAll(l.dir)
	defer func() {
		for i := range l.children {
			l.children[len(l.children)-1-i].stop()
		}
	}()
	l.controller, l.address = l.listen(binary, "controller", "--listen", "127.0.0.1:0", "--data", ".")
	l.Client = must(client.Dial(l.target("admin")))
	defer l.Close()
	run(l)
}

func (l *lab) target(role string) connect.Target {
	return connect.Target{Address: l.address, Token: must(connect.ReadToken(filepath.Join(l.dir, role+".token")))}
}

type child struct {
	*exec.Cmd
	stop func()
}

func (l *lab) start(stderr io.Writer, program string, args ...string) *child {
	c := &child{Cmd: exec.Command(program, args...)}
	c.Dir, c.Stderr = l.dir, stderr
	check(c.Start())
	c.stop = sync.OnceFunc(func() {
		_ = c.Process.Signal(syscall.SIGTERM)
		_ = c.Wait()
	})
	l.children = append(l.children, c)
	return c
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// listen starts a program whose first line has its address.
func (l *lab) listen(program string, args ...string) (*child, string) {
	reader, writer := io.Pipe()
	c, lines := l.start(writer, program, args...), bufio.NewReader(reader)
	address := loopback.FindString(must(lines.ReadString('\n')))
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	return c, address
}

// agents starts some, and returns the last once all are connected.
func (l *lab) agents(count int) (last *child) {
	connected := func() (n int) {
		for _, a := range must(l.Fleet.ListAgents(l.ctx, &pb.ListAgentsRequest{})).Agents {
			if a.Connected {
				n++
			}
		}
		return n
	}
	wanted := connected() + count
	for range count {
		name := fmt.Sprint("agent", len(l.children))
		last = l.start(nil, l.binary, "agent", "--controller", l.address, "--token-file", "agent.token", "--gpus", "none", "--data", name, "--name", name)
	}
	for connected() < wanted {
		time.Sleep(20 * time.Millisecond)
	}
	return last
}

func (l *lab) submit(plan string) string {
	return must(l.Submit(l.ctx, &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte("version: 1\n" + plan)}}, "")).Id
}

// await returns the analysis of an experiment that must be valid, and how long it ran.
func (l *lab) await(id string) (*analysis.Document, time.Duration) {
	e := must(l.Follow(l.ctx, &pb.WatchRequest{Id: id}, func(*pb.Status) {})).Experiment
	d := must(l.Analysis(l.ctx, id))
	if d.Verdict != analysis.None {
		check(fmt.Errorf("the experiment is %s: %v", d.Verdict, d.Reasons))
	}
	return d, time.Duration(e.EndedUnixUs-e.SubmittedUnixUs) * time.Microsecond
}

func cpuSeconds(pid int) float64 {
	times := must(must(process.NewProcess(int32(pid))).Times())
	return times.User + times.System
}

// megabytes reads a field of a process's status, such as VmHWM. It is zero once the process has ended.
func (c *child) megabytes(field string) (size float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))
	_, value, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(value, &size)
	return size * 1024 / 1e6
}

// every calls sample at an interval, until the returned function is called.
func every(interval time.Duration, sample func()) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				sample()
			}
		}
	})
	return func() { close(stopped); running.Wait() }
}
