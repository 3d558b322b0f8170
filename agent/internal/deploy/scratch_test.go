package deploy

import (
	"strings"
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTuningCachesAreFreshUnlessThePlanSetsThem(t *testing.T) {
	const flashInfer, triton = "VLLM_FLASHINFER_AUTOTUNE_CACHE_DIR", "TRITON_CACHE_AUTOTUNING"
	for name, c := range map[string]struct {
		fresh          bool
		set            string
		variable, want string
	}{
		"moved":                    {true, "OTHER", flashInfer, "SCRATCH/flashinfer"},
		"switched off":             {true, "OTHER", triton, "0"},
		"kept":                     {false, "OTHER", flashInfer, ""},
		"set by the plan":          {true, triton, triton, "own"},
		"set under its other name": {true, "FLASHINFER_AUTOTUNE_CACHE_DIR", flashInfer, ""},
		"tuned beforehand":         {true, "PYTORCH_TUNABLEOP_TUNING", "PYTORCH_TUNABLEOP_FILENAME", ""},
		"another cache is set":     {true, triton, flashInfer, "SCRATCH/flashinfer"},
	} {
		l := prepare(t, Site{}, &pb.Arm{FreshTuning: c.fresh, Env: map[string]string{c.set: "own"}})
		Equal(t, name, strings.Replace(l.record.Env[c.variable], l.scratch(), "SCRATCH", 1), c.want)
	}
}
