package host

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWhichMeasurementsDisturbEachOther(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has abstract sockets")
	}
	board := Noticeboard(fmt.Sprint("@orchestrator-test-", os.Getpid(), "/"))
	for name, c := range map[string]struct {
		long, short Measurement
		want        bool
	}{
		"two on CPUs":    {Measurement{"a", false}, Measurement{"b", false}, true},
		"one on a GPU":   {Measurement{"a", true}, Measurement{"b", false}, true},
		"both on GPUs":   {Measurement{"a", true}, Measurement{"b", true}, false},
		"one experiment": {Measurement{"a", false}, Measurement{"a", false}, false},
	} {
		check := func(which string, end func() (bool, error), want bool) {
			disturbed, err := end()
			Must(t, err)
			Equal(t, name+": "+which, disturbed, want)
		}
		endLong := board.Post(c.long)
		// More than fill the long one's queue.
		for range 20 {
			check("a short one within", board.Post(c.short), c.want)
		}
		check("the long one", endLong, c.want)
		check("one afterwards", board.Post(c.short), false)
	}
}
