package setting

import (
	"context"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/system/process"
)

// Python takes longer than this to import a server, so a look falls between its start and its title.
const lookEvery = 200 * time.Millisecond

// StartUp looks at a starting server's processes, since some write a title over their arguments and environment.
type StartUp struct {
	cancel   context.CancelFunc
	looking  sync.WaitGroup
	untitled map[int]process.Image
}

// WatchStartUp begins to look. The caller must call Stop before anything is measured.
func WatchStartUp(tree func() []int) *StartUp {
	ctx, cancel := context.WithCancel(context.Background())
	s := &StartUp{cancel: cancel, untitled: map[int]process.Image{}}
	s.looking.Go(func() {
		for wait := lookEvery / 2; ; wait = lookEvery {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
				s.look(tree())
			}
		}
	})
	return s
}

func (s *StartUp) look(pids []int) {
	present := map[int]process.Image{}
	for _, image := range process.Invocations(pids) {
		if isRetitled(image) {
			image = s.untitled[image.PID]
		}
		present[image.PID] = image
	}
	s.untitled = present
}

// Stop returns each process as it last was without a title. It may be called again, and on nil.
func (s *StartUp) Stop() map[int]process.Image {
	if s == nil {
		return nil
	}
	s.cancel()
	s.looking.Wait()
	return s.untitled
}
