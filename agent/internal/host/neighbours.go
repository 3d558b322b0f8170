package host

import (
	"crypto/rand"
	"errors"
	"net"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Measurement is a measured phase, as others on the host see it.
type Measurement struct {
	Experiment string
	// OnGPUs is set where the server's work is not done by the host's CPUs.
	OnGPUs bool
}

// disturbs holds both ways. Experiments on GPUs of their own are how a fleet is meant to run.
func (m Measurement) disturbs(other Measurement) bool {
	return m.Experiment != other.Experiment && (!m.OnGPUs || !other.OnGPUs)
}

// Noticeboard is the start of the names of abstract sockets, one for each measurement in progress. Those are seen by
// all users and controllers of a host, need no folder, and end with their process.
type Noticeboard string

// Measurements is the board that all agents use.
const Measurements Noticeboard = "@orchestrator-measuring/"

func (b Noticeboard) nameOf(m Measurement) string {
	place := "cpu"
	if m.OnGPUs {
		place = "gpu"
	}
	return string(b) + place + "/" + m.Experiment + "/" + rand.Text()
}

func (b Noticeboard) measurementAt(name string) (m Measurement, posted bool) {
	rest, posted := strings.CutPrefix(name, string(b))
	place, rest, _ := strings.Cut(rest, "/")
	experiment, _, _ := strings.Cut(rest, "/")
	return Measurement{Experiment: experiment, OnGPUs: place == "gpu"}, posted
}

// Post announces a measurement. The returned function ends it, and reports whether another disturbed it at any time.
func (b Noticeboard) Post(m Measurement) (end func() (disturbed bool, err error)) {
	if runtime.GOOS != "linux" {
		return func() (bool, error) { return false, nil }
	}
	own := &net.UnixAddr{Net: "unixgram", Name: b.nameOf(m)}
	socket, err := net.ListenUnixgram(own.Net, own)
	if err != nil {
		return func() (bool, error) { return false, err }
	}
	neighbours, err := b.neighboursOf(m)
	for _, neighbour := range neighbours {
		knock(socket, neighbour)
	}
	return func() (bool, error) {
		defer socket.Close()
		if len(neighbours) > 0 || err != nil {
			return len(neighbours) > 0, err
		}
		// The first knock in the queue is its own, unless a neighbour has begun since.
		knock(socket, own)
		deadlineErr := socket.SetReadDeadline(time.Now().Add(time.Minute))
		_, first, readErr := socket.ReadFromUnix(make([]byte, 1))
		return first != nil && first.Name != own.Name, errors.Join(deadlineErr, readErr)
	}
}

func (b Noticeboard) neighboursOf(m Measurement) (neighbours []*net.UnixAddr, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	sockets, err := proc.NetUNIX()
	if err != nil {
		return nil, err
	}
	for _, socket := range sockets.Rows {
		if other, posted := b.measurementAt(socket.Path); posted && m.disturbs(other) {
			neighbours = append(neighbours, &net.UnixAddr{Net: "unixgram", Name: socket.Path})
		}
	}
	return neighbours, nil
}

// knock fails only where the other has ended, or has a queue of knocks.
func knock(from *net.UnixConn, to *net.UnixAddr) {
	if raw, err := from.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// The socket does not block, and Go's own write would wait for room.
			_ = syscall.Sendto(int(fd), []byte{0}, 0, &syscall.SockaddrUnix{Name: to.Name})
		})
	}
}
