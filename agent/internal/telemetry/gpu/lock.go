package gpu

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrOwned means that another agent on this host has the GPU.
var ErrOwned = errors.New("another agent on this host owns it")

// Claim makes this process the GPUs' one owner.
func Claim(gpus []*pb.Gpu) (release func(), err error) { return lock("@orchestrator/", gpus) }

// Use waits until no other block runs on the GPUs, and keeps others off. Owning them is not enough, since an agent
// lends them to its gang, and may restart or lose its order while the borrower's servers still run. It calls waiting
// once if it must wait.
func Use(ctx context.Context, gpus []*pb.Gpu, waiting func()) (release func(), err error) {
	for tries := 0; ; tries++ {
		release, err = lock("@orchestrator-using/", gpus)
		if !errors.Is(err, ErrOwned) {
			return release, err
		}
		if tries == 0 {
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// lock takes all the GPUs or none. An abstract socket is shared by all users of the host, needs no folder, and ends
// with the process.
func lock(prefix string, gpus []*pb.Gpu) (release func(), err error) {
	var locks []io.Closer
	release = func() {
		for _, lock := range locks {
			lock.Close()
		}
	}
	for _, g := range gpus {
		lock, err := net.ListenPacket("unixgram", prefix+g.Uuid)
		if errors.Is(err, syscall.EADDRINUSE) {
			release()
			return nil, fmt.Errorf("GPU %d: %w", g.Index, ErrOwned)
		}
		if err != nil {
			release()
			return nil, fmt.Errorf("cannot lock GPU %d: %w", g.Index, err)
		}
		locks = append(locks, lock)
	}
	return release, nil
}

// Pool is equal for agents whose drivers list the same GPUs, whatever their environments hide. Those of two containers
// or confined jobs on one host differ. It is empty without GPUs.
func Pool(ctx context.Context, own []*pb.Gpu) (string, error) {
	if len(own) == 0 {
		return "", nil
	}
	// No process can use a slice together with another GPU.
	listed := own
	if !own[0].Slice {
		var err error
		listed, err = DriverOf(own).All(ctx)
		if err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, spelled(listed, (*pb.Gpu).GetUuid)))
	return fmt.Sprintf("%.8x", sum), nil
}
