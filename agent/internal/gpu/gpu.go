// Package gpu finds and watches GPUs through nvidia-smi. Whatever it does not print as a number is unknown.
package gpu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const queryTimeout = 30 * time.Second

// query returns one list of values for each line. A name with a comma in it must be the last field.
func query(ctx context.Context, kind string, fields ...string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "nvidia-smi", "--query-"+kind+"="+strings.Join(fields, ","), "--format=csv,noheader,nounits")
	var stderr bytes.Buffer
	command.Stderr, command.WaitDelay = &stderr, 100*time.Millisecond
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w: %s", err, text.Clip(strings.TrimSpace(string(output)+stderr.String()), 300))
	}
	var lines [][]string
	for line := range strings.Lines(strings.ToValidUTF8(string(output), "?")) {
		if values := strings.SplitN(strings.TrimSpace(line), ", ", len(fields)); len(values) == len(fields) {
			lines = append(lines, values)
		}
	}
	return lines, nil
}

func number(value string) *float64 {
	if parsed, err := strconv.ParseFloat(value, 64); err == nil && !math.IsNaN(parsed) && !math.IsInf(parsed, 0) {
		return &parsed
	}
	return nil
}

// Visible lists the GPUs that this process may use: all of the host's, or those in an inherited CUDA_VISIBLE_DEVICES.
func Visible(ctx context.Context) ([]*pb.Gpu, error) {
	inherited, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if restricted && slices.Contains([]string{"", "-1", "none", "NoDevFiles"}, strings.TrimSpace(inherited)) {
		return nil, nil
	}
	lines, err := query(ctx, "gpu", "index", "uuid", "driver_version", "memory.total", "name")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var all []*pb.Gpu
	for _, v := range lines {
		if index := number(v[0]); index != nil {
			all = append(all, &pb.Gpu{Index: uint32(*index), Uuid: v[1], Driver: v[2], MemoryMib: number(v[3]), Model: v[4]})
		}
	}
	if !restricted {
		return all, nil
	}
	visible, err := Select(all, strings.Split(inherited, ","))
	if err != nil {
		return nil, fmt.Errorf("CUDA_VISIBLE_DEVICES: %w", err)
	}
	return visible, nil
}

// Select picks GPUs by host index, or by the start of their UUID.
func Select(from []*pb.Gpu, names []string) (selected []*pb.Gpu, err error) {
	for _, name := range names {
		name = strings.TrimSpace(name)
		matches := slices.DeleteFunc(slices.Clone(from), func(g *pb.Gpu) bool {
			return name != strconv.Itoa(int(g.Index)) && (!strings.HasPrefix(name, "GPU-") || !strings.HasPrefix(g.Uuid, name))
		})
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
