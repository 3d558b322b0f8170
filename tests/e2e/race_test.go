//go:build race

package e2e

func init() { productFlags = []string{"-race"} }
