// Package e2e tests the product through its binary, with real processes, sockets and files.
package e2e
