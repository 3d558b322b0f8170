//go:build !linux

package process

// Conceal does nothing but on Linux.
func Conceal() error { return nil }
