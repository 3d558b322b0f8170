package stream

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawReadConn reads with a system call that Go's scheduler is not told of. An ordinary one wakes the runtime's monitor
// thread whenever the process was idle, as it is before most tokens, which would be a quarter of a stream's CPU. The
// socket is non-blocking, so the call cannot hold its core.
type rawReadConn struct {
	*net.TCPConn
	raw syscall.RawConn
	// tryRead is made once, and works on the fields below, so that a read allocates nothing.
	tryRead func(fd uintptr) (done bool)
	buffer  []byte
	count   uintptr
	errno   syscall.Errno
}

// withCheapReads is for a connection that one goroutine reads at a time.
func withCheapReads(conn *net.TCPConn) net.Conn {
	// Only a nil connection has none.
	raw, _ := conn.SyscallConn()
	c := &rawReadConn{TCPConn: conn, raw: raw}
	c.tryRead = func(fd uintptr) bool {
		start := unsafe.Pointer(unsafe.SliceData(c.buffer))
		room := uintptr(len(c.buffer))
		c.count, _, c.errno = syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(start), room, 0, 0, 0)
		return c.errno != syscall.EAGAIN
	}
	return c
}

func (c *rawReadConn) Read(buffer []byte) (int, error) {
	c.buffer = buffer
	err := c.raw.Read(c.tryRead)
	switch {
	case err != nil:
		return 0, err
	case c.errno != 0:
		cause := os.NewSyscallError("read", c.errno)
		return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
	case c.count == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	return int(c.count), nil
}
