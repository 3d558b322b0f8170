package host

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func dialError(ip string, errno syscall.Errno) error {
	address := &net.TCPAddr{IP: net.ParseIP(ip), Port: 80}
	return &net.OpError{Op: "dial", Net: "tcp", Addr: address, Err: os.NewSyscallError("connect", errno)}
}

func TestShortagesComeWithTheirRemedy(t *testing.T) {
	const none = "<nil>"
	for _, c := range []struct {
		err  error
		says string
	}{
		{dialError("127.0.0.1", syscall.EMFILE), "ulimit -n"},
		{dialError("127.0.0.1", syscall.EADDRNOTAVAIL), "ip_local_port_range"},
		{&net.DNSError{Err: "dial udp: socket: too many open files"}, "ulimit -n"},
		{&os.PathError{Op: "write", Path: "spool", Err: syscall.ENOSPC}, "space on its disk"},
		{&os.PathError{Op: "fork/exec", Path: "server", Err: syscall.ENOMEM}, "memory"},
		{&os.PathError{Op: "fork/exec", Path: "server", Err: syscall.EAGAIN}, "ulimit -u"},
		{nil, none},
		{dialError("127.0.0.1", syscall.ECONNREFUSED), none},
		// No host can connect to a link-local address without a zone, so this is no want of ports.
		{dialError("fe80::1", syscall.EADDRNOTAVAIL), none},
		{&net.DNSError{Err: "no such host"}, none},
		{errors.New("HTTP 500: too many open files"), none},
	} {
		Says(t, fmt.Sprint(Shortage(c.err)), c.says)
	}
}

func TestAHealthyHostPassesAndIsLeftClean(t *testing.T) {
	dir := t.TempDir()
	Must(t, CheckResources(dir))
	entries, err := os.ReadDir(dir)
	Must(t, err)
	Equal(t, "files left", len(entries), 0)
	Must(t, CheckPresent("the folder", dir, "put it back"))
	gone := CheckPresent("the folder", filepath.Join(dir, "absent"), "put it back")
	Says(t, fmt.Sprint(Shortage(gone)), "the folder is gone", "put it back")
}
