// Package gpu finds, claims and watches GPUs through a driver. What the driver does not give is unknown, and a GPU
// that it can no longer read is unfit for measuring.
package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const cudaVisible = "CUDA_VISIBLE_DEVICES"

// Visible lists the GPUs that this process may use: NVIDIA's if there are any, or else AMD's.
func Visible(ctx context.Context) ([]*pb.Gpu, error) {
	var failures []error
	for _, driver := range []Driver{&NvidiaSMI{}, &AMDSMI{}} {
		gpus, err := driver.Visible(ctx)
		if err == nil && len(gpus) > 0 {
			return gpus, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// Hidden returns the variables that show a server no GPU of any maker.
func Hidden() map[string]string { return map[string]string{cudaVisible: "", rocrVisible: ""} }

// namesNone holds for the values with which users and schedulers hide every GPU.
func namesNone(mask string) bool {
	return slices.Contains([]string{"", "-1", "none", "NoDevFiles"}, strings.TrimSpace(mask))
}

// OnePerCard keeps the first of a card's MIG slices. Measured at once, they would share its clocks and power.
func OnePerCard(gpus []*pb.Gpu) []*pb.Gpu {
	return slices.CompactFunc(slices.Clone(gpus), func(a, b *pb.Gpu) bool { return a.Index == b.Index })
}

// Select picks GPUs by host index, or by the start of their UUID. The name of a card in MIG mode picks its first slice.
func Select(from []*pb.Gpu, names []string) ([]*pb.Gpu, error) {
	var selected []*pb.Gpu
	for _, name := range names {
		name = strings.TrimSpace(name)
		matches := slices.DeleteFunc(slices.Clone(from), func(g *pb.Gpu) bool { return !isNamed(g, name) })
		if !strings.HasPrefix(name, "MIG-") {
			matches = OnePerCard(matches)
		}
		switch {
		case len(matches) != 1:
			return nil, fmt.Errorf("%q is not one of the usable GPUs, which are [%s]",
				name, strings.Join(Names(from), ","))
		case slices.Contains(selected, matches[0]):
			return nil, fmt.Errorf("GPU %s is listed twice", name)
		case slices.ContainsFunc(selected, func(g *pb.Gpu) bool { return g.Index == matches[0].Index }):
			return nil, fmt.Errorf("%s is a second slice of GPU %d; an agent takes one of a card",
				name, matches[0].Index)
		}
		selected = append(selected, matches[0])
	}
	return selected, nil
}

func isNamed(g *pb.Gpu, name string) bool {
	if _, err := strconv.ParseUint(name, 10, 16); err == nil || name == "" {
		return name == indexOf(g)
	}
	return strings.HasPrefix(g.Uuid, name) || strings.HasPrefix(g.CardUuid, name)
}

func indexOf(g *pb.Gpu) string { return strconv.Itoa(int(g.Index)) }

func spelled(gpus []*pb.Gpu, spell func(*pb.Gpu) string) []string {
	names := make([]string, len(gpus))
	for i, g := range gpus {
		names[i] = spell(g)
	}
	return names
}

// Names returns what Select takes for the GPUs.
func Names(gpus []*pb.Gpu) []string {
	return spelled(gpus, func(g *pb.Gpu) string {
		if hasSiblings(g) {
			return g.Uuid
		}
		return indexOf(g)
	})
}

// hasSiblings holds for a MIG slice whose card has others that this process can see.
func hasSiblings(g *pb.Gpu) bool { return g.CardUuid != "" && g.Device != "" }

// Indices lists GPUs as their driver's program numbers them.
func Indices(gpus []*pb.Gpu) string { return strings.Join(spelled(gpus, indexOf), ",") }

// devices lists GPUs as their runtime names them.
func devices(gpus []*pb.Gpu) string {
	return strings.Join(spelled(gpus, func(g *pb.Gpu) string { return cmp.Or(g.Device, indexOf(g)) }), ",")
}
