// Package host tells the faults of the agent's own machine from those of what it measures. It goes by the errors of
// the agent's own system calls, and never by what a server says: a server that leaks descriptors is at fault itself.
package host

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
)

// Fault is a failure that says nothing about the arms.
type Fault struct {
	Err    error
	Remedy string
}

func (f *Fault) Error() string {
	return fmt.Sprintf("the agent's host is at fault: %v; %s", f.Err, f.Remedy)
}

func (f *Fault) Unwrap() error { return f.Err }

const (
	remedyDescriptors = "raise the agent's limit on open files (ulimit -n), or lower the concurrency"
	remedyPorts       = "it has no free port to connect from, so give the arms connections: reuse, " +
		"widen net.ipv4.ip_local_port_range, or lower the load"
	remedyMemory = "free some of its memory"
	remedyDisk   = "free some space on its disk"
)

var remedies = map[syscall.Errno]string{
	syscall.EMFILE:        remedyDescriptors,
	syscall.ENFILE:        "raise the system's limit on open files (fs.file-max)",
	syscall.EADDRNOTAVAIL: remedyPorts,
	syscall.ENOBUFS:       remedyMemory,
	syscall.ENOMEM:        remedyMemory,
	syscall.EAGAIN:        "raise the agent's limit on processes (ulimit -u)",
	syscall.ENOSPC:        remedyDisk,
	syscall.EDQUOT:        remedyDisk,
	syscall.EFBIG:         "raise the agent's limit on file sizes (ulimit -f)",
}

// Shortage returns a *Fault if err says that the host ran out of something, and otherwise nil.
func Shortage(err error) error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	errno := errnoOf(err)
	if remedies[errno] == "" || errno == syscall.EADDRNOTAVAIL && lacksIPv6(err) {
		return nil
	}
	return &Fault{Err: err, Remedy: remedies[errno]}
}

func errnoOf(err error) syscall.Errno {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// The resolver keeps only the text of its cause, and takes a hosts file that it cannot open for an empty one.
		if strings.HasSuffix(lookup.Err, syscall.EMFILE.Error()) {
			return syscall.EMFILE
		}
		err = openDescriptors(1)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}

// lacksIPv6 reports whether a dial failed for want of an address, not a port. On a host without IPv6, that is the
// error of a server at localhost that is down.
func lacksIPv6(err error) bool {
	dial, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return false
	}
	address, ok := dial.Addr.(*net.TCPAddr)
	if !ok || address.IP.To4() != nil {
		return false
	}
	// This sends nothing, and UDP has ports of its own.
	route, err := net.Dial("udp", address.String())
	if err != nil {
		return true
	}
	route.Close()
	return false
}

// spareDescriptors is enough to start a plugin or a server.
const spareDescriptors = 24

// CheckResources returns a *Fault if the agent is short of descriptors, or of room in one of the folders. It finds
// the cause of a failure that came through another program, and so carries no error number.
func CheckResources(folders ...string) error {
	if fault := Shortage(openDescriptors(spareDescriptors)); fault != nil {
		return fault
	}
	for _, folder := range folders {
		if fault := Shortage(writeTrial(folder)); fault != nil {
			return fault
		}
	}
	return nil
}

func openDescriptors(count int) error {
	for range count {
		file, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	return nil
}

func writeTrial(folder string) error {
	file, err := os.CreateTemp(folder, ".trial-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(make([]byte, 4096))
	return errors.Join(err, file.Close())
}

// CheckPresent returns a *Fault if a file or folder that the agent relies on is gone.
func CheckPresent(what, path, remedy string) error {
	if _, err := os.Stat(path); err != nil {
		return &Fault{Err: fmt.Errorf("%s is gone: %w", what, err), Remedy: remedy}
	}
	return nil
}
