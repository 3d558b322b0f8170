package embedded

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/orchestrator/orchestrator/agent"
)

// BuildCache reads from the environment where the agents of a data folder keep their builds, and how much of them.
func BuildCache(dataDir string) (agent.BuildCache, error) {
	cache := agent.BuildCache{Dir: cmp.Or(os.Getenv("ORCHESTRATOR_BUILD_CACHE"), filepath.Join(dataDir, "builds"))}
	size := os.Getenv("ORCHESTRATOR_BUILD_CACHE_GIB")
	if size == "" {
		return cache, nil
	}
	gib, err := strconv.ParseFloat(size, 64)
	if err != nil || !(gib > 0 && gib < 1<<30) {
		return cache, fmt.Errorf("ORCHESTRATOR_BUILD_CACHE_GIB takes a positive number, such as 200, not %q", size)
	}
	cache.MaxBytes = max(1, int64(gib*(1<<30)))
	return cache, nil
}
