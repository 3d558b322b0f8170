package gpu

import (
	"crypto/rand"
	"runtime"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestABlockWaitsForTheBorrowerOfItsGPU(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has abstract sockets")
	}
	gpus := []*pb.Gpu{{Uuid: rand.Text()}, {Uuid: rand.Text()}}
	borrowed, err := Use(t.Context(), gpus, func() { t.Error("the borrower had to wait") })
	Must(t, err)
	waited := false
	own, err := Use(t.Context(), gpus[1:], func() {
		waited = true
		borrowed.Release()
	})
	Must(t, err)
	own.Release()
	Equal(t, "the owner waited", waited, true)
}
