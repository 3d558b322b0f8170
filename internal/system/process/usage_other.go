//go:build !linux

package process

// UsageOf is not known.
func UsageOf([]int) (total Usage, known bool) { return Usage{}, false }
