// Package e2e tests the product through its binary, with real processes, sockets and files. rig_test.go is a
// user's folder, and fleetrig_test.go a controller with agents.
package e2e
