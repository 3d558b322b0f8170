// Package gpu finds, claims and watches GPUs through a driver. What the driver does not give is unknown, and a GPU
// that it can no longer read is unfit for measuring.
package gpu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Visible lists the GPUs that this process may use: all of the host's, or those in an inherited CUDA_VISIBLE_DEVICES.
func Visible(ctx context.Context, driver Driver) ([]*pb.Gpu, error) {
	inherited, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if restricted && slices.Contains([]string{"", "-1", "none", "NoDevFiles"}, strings.TrimSpace(inherited)) {
		return nil, nil
	}
	all, err := driver.List(ctx)
	if err != nil || !restricted || len(all) == 0 {
		return all, err
	}
	visible, err := Select(all, strings.Split(inherited, ","))
	if err != nil {
		return nil, fmt.Errorf("CUDA_VISIBLE_DEVICES: %w", err)
	}
	return visible, nil
}

// Select picks GPUs by host index, or by the start of their UUID.
func Select(from []*pb.Gpu, names []string) ([]*pb.Gpu, error) {
	var selected []*pb.Gpu
	for _, name := range names {
		name = strings.TrimSpace(name)
		matches := slices.DeleteFunc(slices.Clone(from), func(g *pb.Gpu) bool { return !isNamed(g, name) })
		switch {
		case strings.HasPrefix(name, "MIG-"):
			return nil, errors.New("MIG slices share their card's clocks and power, and are not supported")
		case len(matches) != 1:
			return nil, fmt.Errorf("%q is not one of the usable GPUs, which are [%s]", name, Indices(from))
		case slices.Contains(selected, matches[0]):
			return nil, fmt.Errorf("GPU %s is listed twice", name)
		}
		selected = append(selected, matches[0])
	}
	return selected, nil
}

func isNamed(g *pb.Gpu, name string) bool {
	if strings.HasPrefix(name, "GPU-") {
		return strings.HasPrefix(g.Uuid, name)
	}
	return name == strconv.Itoa(int(g.Index))
}

// Indices spells GPUs as CUDA_VISIBLE_DEVICES does.
func Indices(gpus []*pb.Gpu) string {
	indices := make([]string, len(gpus))
	for i, g := range gpus {
		indices[i] = strconv.Itoa(int(g.Index))
	}
	return strings.Join(indices, ",")
}

// ErrOwned means that another agent on this host has the GPU.
var ErrOwned = errors.New("another agent on this host owns it")

// Claim makes this process the GPUs' one owner. An abstract socket serves as the lock: it is shared by all users of
// the host, needs no folder, and ends with the process.
func Claim(gpus []*pb.Gpu) (release func(), err error) {
	var locks []io.Closer
	release = func() {
		for _, lock := range locks {
			lock.Close()
		}
	}
	for _, g := range gpus {
		lock, err := net.ListenPacket("unixgram", "@orchestrator/"+g.Uuid)
		if err != nil {
			release()
			return nil, fmt.Errorf("GPU %d: %w", g.Index, ErrOwned)
		}
		locks = append(locks, lock)
	}
	return release, nil
}
