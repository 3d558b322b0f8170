package stream

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestACheapReadEndsAsAnOrdinaryOneDoes(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Must(t, err)
	defer listener.Close()
	reset := func(_ net.Conn, s *net.TCPConn) error { return errors.Join(s.SetLinger(0), s.Close()) }
	for want, end := range map[error]func(client net.Conn, server *net.TCPConn) error{
		io.EOF:                 func(_ net.Conn, s *net.TCPConn) error { return s.Close() },
		syscall.ECONNRESET:     reset,
		net.ErrClosed:          func(c net.Conn, _ *net.TCPConn) error { return c.Close() },
		os.ErrDeadlineExceeded: func(c net.Conn, _ *net.TCPConn) error { return c.SetDeadline(time.Now()) },
	} {
		dialed, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		Must(t, err)
		client := withCheapReads(dialed)
		server, err := listener.AcceptTCP()
		Must(t, err)
		_, err = io.WriteString(server, "token")
		Must(t, err)
		buffer := make([]byte, len("token"))
		_, err = io.ReadFull(client, buffer)
		Must(t, err)
		Equal(t, "bytes", string(buffer), "token")
		Must(t, end(client, server))
		_, err = client.Read(buffer)
		Equal(t, want.Error(), errors.Is(err, want), true)
		client.Close()
		server.Close()
	}
}
