package gpu

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrOwned means that another agent on this host has the GPU.
var ErrOwned = errors.New("another agent on this host owns it")

// Claim makes this process the GPUs' one owner.
func Claim(gpus []*pb.Gpu) (release func(), err error) {
	claim, err := lock("@orchestrator/", gpus)
	return claim.Release, err
}

// Lock has a socket for each GPU. It holds until every process that was handed them has closed them.
type Lock []*os.File

// Release gives up this process's part in it.
func (l Lock) Release() {
	for _, socket := range l {
		socket.Close()
	}
}

// Use waits until no other block runs on the GPUs, and keeps others off. Owning them is not enough, since an agent
// lends them to its gang, and may restart or lose its order while the borrower's servers still run. It calls waiting
// once if it must wait.
func Use(ctx context.Context, gpus []*pb.Gpu, waiting func()) (Lock, error) {
	for tries := 0; ; tries++ {
		held, err := lock("@orchestrator-using/", gpus)
		if !errors.Is(err, ErrOwned) {
			return held, err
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
func lock(prefix string, gpus []*pb.Gpu) (held Lock, err error) {
	for _, g := range gpus {
		socket, err := bind(prefix + g.Uuid)
		if errors.Is(err, syscall.EADDRINUSE) {
			held.Release()
			return nil, fmt.Errorf("GPU %d: %w", g.Index, ErrOwned)
		}
		if err != nil {
			held.Release()
			return nil, fmt.Errorf("cannot lock GPU %d: %w", g.Index, err)
		}
		held = append(held, socket)
	}
	return held, nil
}

func bind(name string) (*os.File, error) {
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Net: "unixgram", Name: name})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return socket.File()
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
