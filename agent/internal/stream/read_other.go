//go:build !linux

package stream

import "net"

func withCheapReads(conn *net.TCPConn) net.Conn { return conn }
