package deploy

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
)

// The range lies below the ports that Linux gives to outgoing connections, which could take one while a model loads.
const (
	firstPort = 20_000
	// portStep leaves room for the ports that some engines derive from theirs.
	portStep  = 4
	portCount = 2_500
)

// Loopback is the address of a deployment on one host.
const Loopback = "127.0.0.1"

// port begins a run that is reserved for a launch. The agent holds the loopback UDP port of every portStep-th number
// in it, which tells other agents to keep off.
type port struct {
	host   string
	number int
	claims []io.Closer
}

// reservePorts finds so many consecutive ports that are free on an address.
func reservePorts(address string, length int) (*port, error) {
	var err error
	for range 1000 {
		reserved := &port{host: address, number: firstPort + portStep*rand.IntN(portCount-(length-1)/portStep)}
		if err = reserved.claim(length); err == nil {
			return reserved, nil
		}
		reserved.release()
		if fault := host.Shortage(err); fault != nil {
			return nil, fault
		}
	}
	return nil, &host.Fault{
		Err:    fmt.Errorf("found no free port: %w", err),
		Remedy: fmt.Sprintf("free some of the ports from %d to %d", firstPort, firstPort+portStep*portCount-1),
	}
}

func (p *port) claim(length int) error {
	for number := p.number; number < p.number+length; number++ {
		if (number-firstPort)%portStep == 0 {
			claim, err := net.ListenPacket("udp", hostPort(Loopback, number))
			if err != nil {
				return err
			}
			p.claims = append(p.claims, claim)
		}
		listener, err := net.Listen("tcp", hostPort(p.host, number))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

func (p *port) release() {
	for _, claim := range p.claims {
		claim.Close()
	}
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func (p *port) answers() bool {
	conn, err := net.DialTimeout("tcp", hostPort(p.host, p.number), time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// awaitClosed reports whether the port stopped answering in time.
func (p *port) awaitClosed(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if !p.answers() {
			return true
		}
	}
	return false
}
