package stream

import (
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

// useEveryPort lets Linux take any port of the system's range. By default it looks through all the even ones before
// it tries an odd one, which past 14,000 connections takes most of a millisecond for each.
func useEveryPort(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		// The upper half is the highest port. An older kernel refuses the option, and is only slower.
		const anyPort = 1 | math.MaxUint16<<16
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_LOCAL_PORT_RANGE, anyPort)
	})
}
