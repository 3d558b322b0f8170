package process

import "golang.org/x/sys/unix"

// Conceal closes this process's environment, memory and open files to the other processes of its user, unless that
// is root. The programs that it starts are as open as ever.
func Conceal() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
