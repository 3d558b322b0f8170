package build

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestABuildIsTakenFromAPausedAgentAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Cache{Dir: t.TempDir()}
		wait := func() (*Entry, error) {
			ctx, end := context.WithTimeout(t.Context(), 30*time.Second)
			defer end()
			return c.Claim(ctx, fmt.Sprintf("%024d", 1), "s", func() {})
		}
		paused := claim(t, c, 1, "s")
		_, err := wait()
		Equal(t, "a running agent is waited for", errors.Is(err, context.DeadlineExceeded), true)

		paused.stopPulse()
		other, err := wait()
		Must(t, err)
		defer other.Release()
		Equal(t, "the build is the other's to make", other.Result == nil && other.Folder != paused.Folder, true)
		Equal(t, "the first's end", paused.Finish(t.Context(), Result{}), ErrTakenOver)
		paused.Release()
		Must(t, other.Finish(t.Context(), Result{}))
		Equal(t, "the build that is reused", claim(t, c, 1, "s").Folder, other.Folder)
	})
}
