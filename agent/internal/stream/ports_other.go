//go:build !linux

package stream

import "syscall"

func useEveryPort(_, _ string, _ syscall.RawConn) error { return nil }
