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

// port is reserved for a launch. The agent holds the UDP port of that number, which tells other agents to keep off.
type port struct {
	number int
	claim  io.Closer
}

func reservePort() (port, error) {
	var err error
	for range 1000 {
		var reserved port
		reserved, err = claimPort(firstPort + portStep*rand.IntN(portCount))
		if err == nil {
			return reserved, nil
		}
		if fault := host.Shortage(err); fault != nil {
			return port{}, fault
		}
	}
	return port{}, &host.Fault{
		Err:    fmt.Errorf("found no free port: %w", err),
		Remedy: fmt.Sprintf("free some of the ports from %d to %d", firstPort, firstPort+portStep*portCount-1),
	}
}

func claimPort(number int) (port, error) {
	claim, err := net.ListenPacket("udp", loopback(number))
	if err != nil {
		return port{}, err
	}
	listener, err := net.Listen("tcp", loopback(number))
	if err != nil {
		claim.Close()
		return port{}, err
	}
	listener.Close()
	return port{number: number, claim: claim}, nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func (p port) answers() bool {
	conn, err := net.DialTimeout("tcp", loopback(p.number), time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// awaitClosed reports whether the port stopped answering in time.
func (p port) awaitClosed(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if !p.answers() {
			return true
		}
	}
	return false
}
