package deploy

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func (c *commands) scratch() string { return filepath.Join(c.site.Scratch, c.record.LaunchId) }

// clearScratch removes the launch's scratch folder. What cannot be removed now goes when the attempt ends.
func (c *commands) clearScratch() { _ = os.RemoveAll(c.scratch()) }

// tuningCache is a store of kernel choices that an engine made by timing them. Launches that load one share the first
// launch's luck, which then looks like a difference between arms.
type tuningCache struct {
	// fresh holds the variables that move it into the scratch folder, or switch it off.
	fresh map[string]string
	// related holds further variables by which a plan takes charge of it.
	related []string
}

// tuningCaches leaves out compile caches, which take minutes to fill, though Inductor's holds some tuning too.
var tuningCaches = []tuningCache{
	{fresh: map[string]string{
		"VLLM_FLASHINFER_AUTOTUNE_CACHE_DIR": "${scratch}/flashinfer",
		"FLASHINFER_AUTOTUNE_CACHE_DIR":      "${scratch}/flashinfer",
	}},
	{fresh: map[string]string{"FLASHINFER_AUTOTUNE_DIR": "${scratch}/flashinfer-mla"}},
	{fresh: map[string]string{"SGLANG_FLASHINFER_AUTOTUNE_CACHE": "0"}},
	{fresh: map[string]string{"TRITON_CACHE_AUTOTUNING": "0"}},
	{fresh: map[string]string{"FLA_CACHE_RESULTS": "0"}},
	{
		fresh: map[string]string{"PYTORCH_TUNABLEOP_FILENAME": "${scratch}/tunableop_results.csv"},
		// Tuning is turned off in order to load a file that was made beforehand.
		related: []string{"PYTORCH_TUNABLEOP_TUNING"},
	},
}

// freshTuning returns the variables for the caches that an arm's env says nothing about.
func freshTuning(env map[string]string) map[string]string {
	isSet := func(name string) bool {
		_, set := env[name]
		return set
	}
	added := map[string]string{}
	for _, cache := range tuningCaches {
		if !slices.ContainsFunc(slices.AppendSeq(slices.Clone(cache.related), maps.Keys(cache.fresh)), isSet) {
			maps.Copy(added, cache.fresh)
		}
	}
	return added
}
