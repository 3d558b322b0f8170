package e2e

import (
	"io"
	"net"
	"regexp"
	"strings"
	"sync"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// fleet is a rig whose commands talk to a controller process. Everything reaches it through a relay, which keeps its
// address across restarts and can cut or stall connections.
type fleet struct {
	*rig
	controller *process
	flags      []string
	relay      *relay
	agents     map[string]*process
}

var listening = regexp.MustCompile(`listening address=(\S+)`)

func (r *rig) fleet(controllerFlags ...string) *fleet {
	r.Helper()
	f := &fleet{rig: r, flags: controllerFlags, relay: newRelay(r), agents: map[string]*process{}}
	f.startController()
	r.env = append(r.env, "ORCHESTRATOR_CONTROLLER="+f.relay.Addr().String(), "ORCHESTRATOR_TOKEN="+strings.TrimSpace(r.read("controller/admin.token")))
	return f
}

func (f *fleet) startController() {
	f.Helper()
	f.controller = f.start(append([]string{"controller", "--listen", "127.0.0.1:0", "--data", "controller"}, f.flags...)...)
	Await(f, "the controller listens", func() bool { return f.controller.hasEnded() || listening.MatchString(f.controller.all()) })
	if f.controller.hasEnded() {
		f.Fatal(f.controller.all())
	}
	f.relay.change(func() { f.relay.target = listening.FindStringSubmatch(f.controller.all())[1] })
}

func (f *fleet) killController() {
	f.relay.change(func() { f.relay.target = "" })
	f.controller.kill()
}

func (f *fleet) startAgent(name string, flags ...string) {
	f.Helper()
	f.agents[name] = f.start(append([]string{"agent", "--name", name, "--data", "agent-" + name, "--token-file", "controller/agent.token"}, flags...)...)
}

// join starts agents and waits until they are idle.
func (f *fleet) join(names ...string) {
	f.Helper()
	for _, name := range names {
		f.startAgent(name)
	}
	for _, name := range names {
		f.awaitAgent(name, "idle")
	}
}

func (f *fleet) awaitAgent(name, state string) {
	f.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` +` + state)
	Await(f, name+" is "+state, func() bool { return line.MatchString(f.ok("agents")) })
}

func (f *fleet) detach(args ...string) string {
	f.Helper()
	return strings.TrimSpace(f.ok(append([]string{"submit", "--detach"}, args...)...))
}

type relay struct {
	net.Listener
	// flowing is held to stall every connection.
	flowing sync.RWMutex

	mu     sync.Mutex
	target string
	conns  []net.Conn
}

func newRelay(r *rig) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(r, err)
	relay := &relay{Listener: listener}
	r.Cleanup(func() { listener.Close(); relay.cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			relay.change(func() { relay.connect(near) })
		}
	}()
	return relay
}

func (r *relay) change(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *relay) connect(near net.Conn) {
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		near.Close()
		return
	}
	r.conns = append(r.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			defer ends[0].Close()
			_, _ = io.Copy(stallable{ends[0], &r.flowing}, ends[1])
		}()
	}
}

func (r *relay) cut() {
	r.change(func() {
		for _, conn := range r.conns {
			conn.Close()
		}
		r.conns = nil
	})
}

type stallable struct {
	to      io.Writer
	flowing *sync.RWMutex
}

func (s stallable) Write(data []byte) (int, error) {
	s.flowing.RLock()
	defer s.flowing.RUnlock()
	return s.to.Write(data)
}
