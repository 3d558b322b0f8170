package e2e

import (
	"io"
	"net"
	"sync"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// relay stands before a controller. It keeps its address across restarts, and can cut or stall connections.
type relay struct {
	net.Listener
	// flowing is held to stall every connection.
	flowing sync.RWMutex

	mu     sync.Mutex
	target string
	conns  []net.Conn
}

func newRelay(r *rig) *relay { return newRelayAt(r, "tcp", "127.0.0.1:0") }

func newRelayAt(r *rig, network, address string) *relay {
	r.Helper()
	listener, err := net.Listen(network, address)
	Must(r, err)
	relay := &relay{Listener: listener}
	r.Cleanup(func() {
		listener.Close()
		relay.cut()
	})
	go relay.serve()
	return relay
}

// pointAt sets where new connections go. With no address, they are closed.
func (r *relay) pointAt(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = address
}

func (r *relay) serve() {
	for {
		near, err := r.Accept()
		if err != nil {
			return
		}
		r.connect(near)
	}
}

func (r *relay) connect(near net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		near.Close()
		return
	}
	r.conns = append(r.conns, near, far)
	go r.forward(near, far)
	go r.forward(far, near)
}

func (r *relay) forward(from, to net.Conn) {
	defer to.Close()
	// However the copy ends, the other side learns of it by the close.
	_, _ = io.Copy(stallable{to: to, flowing: &r.flowing}, from)
}

// cut closes every open connection.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
}

// stall holds back all that is sent, for a while.
func (r *relay) stall(lasts time.Duration) {
	r.flowing.Lock()
	defer r.flowing.Unlock()
	time.Sleep(lasts)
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
