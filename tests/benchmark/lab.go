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
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// lab is a fresh controller, and whatever else one benchmark starts.
type lab struct {
	*client.Client
	ctx        context.Context
	binary     string
	dir        string
	address    string
	controller *child
	// starting guards children while processes start side by side.
	starting   sync.Mutex
	children   []*child
	cpuAtStart cpu.TimesStat
}

func inLab(binary string, run func(*lab)) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()
	l := &lab{ctx: ctx, binary: binary, dir: must(os.MkdirTemp(filepath.Dir(binary), "")), cpuAtStart: machineCPU()}
	defer os.RemoveAll(l.dir)
	defer l.stopChildren()
	l.controller, l.address = l.listen(binary, "controller", "--listen", "127.0.0.1:0", "--data", ".")
	l.Client = must(client.Dial(l.target("admin")))
	defer l.Close()
	run(l)
}

func (l *lab) target(role string) connect.Target {
	return connect.Target{Address: l.address, Token: must(connect.ReadToken(filepath.Join(l.dir, role+".token")))}
}

type child struct {
	pid  int
	stop func()
}

func (l *lab) start(stderr io.Writer, program string, args ...string) *child {
	command := exec.Command(program, args...)
	command.Dir = l.dir
	command.Stderr = stderr
	check(command.Start())
	stop := sync.OnceFunc(func() {
		// It may have ended already, and how it ends does not matter.
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
	c := &child{pid: command.Process.Pid, stop: stop}
	l.starting.Lock()
	defer l.starting.Unlock()
	l.children = append(l.children, c)
	return c
}

// stopChildren leaves the controller for last, so that agents can say goodbye.
func (l *lab) stopChildren() {
	for _, c := range slices.Backward(l.children) {
		c.stop()
	}
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// listen starts a program whose first line has its address.
func (l *lab) listen(program string, args ...string) (server *child, address string) {
	reader, writer := io.Pipe()
	server = l.start(writer, program, args...)
	lines := bufio.NewReader(reader)
	address = loopback.FindString(must(lines.ReadString('\n')))
	go func() { must(io.Copy(io.Discard, lines)) }()
	return server, address
}

// startAgents returns the last of them, once all are connected.
func (l *lab) startAgents(count int, flags ...string) (last *child) {
	wanted := l.connectedAgents() + count
	for range count {
		name := fmt.Sprint("agent", len(l.children))
		args := []string{
			"agent", "--controller", l.address, "--token-file", "agent.token",
			"--gpus", "none", "--data", name, "--name", name,
		}
		last = l.start(nil, l.binary, append(args, flags...)...)
	}
	for l.connectedAgents() < wanted {
		time.Sleep(20 * time.Millisecond)
	}
	return last
}

func (l *lab) connectedAgents() (count int) {
	for _, agent := range must(l.Fleet.ListAgents(l.ctx, &pb.ListAgentsRequest{})).Agents {
		if agent.Connected {
			count++
		}
	}
	return count
}

// submit returns the id of an experiment.
func (l *lab) submit(plan string) string {
	request := &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte("version: 1\nseed: 1\n" + plan)}}
	return must(l.Submit(l.ctx, request, "")).Id
}

// await returns the analysis of an experiment that must be valid, and how long it ran.
func (l *lab) await(id string) (*document.Document, time.Duration) {
	ended := must(l.Follow(l.ctx, &pb.WatchRequest{Id: id}, func(*pb.Status) {})).Experiment
	d := must(l.Analysis(l.ctx, id))
	if d.Verdict != document.None {
		check(fmt.Errorf("the experiment is %s: %v", d.Verdict, d.Reasons))
	}
	return d, time.Duration(ended.EndedUnixUs-ended.SubmittedUnixUs) * time.Microsecond
}
