package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// versionedFields are those of drivers from 610, from 450, and before. One unknown field fails a whole query.
var versionedFields = [][]string{
	{"kmd_version", "mig.mode.current"},
	{"driver_version", "mig.mode.current"},
	{"driver_version"},
}

// Visible implements Driver.
func (n *NvidiaSMI) Visible(ctx context.Context) ([]*pb.Gpu, error) {
	inherited, restricted := os.LookupEnv(cudaVisible)
	if restricted && namesNone(inherited) {
		return nil, nil
	}
	all, err := n.All(ctx)
	if err != nil || !restricted || len(all) == 0 {
		return all, err
	}
	visible, err := Select(all, strings.Split(inherited, ","))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cudaVisible, err)
	}
	return visible, nil
}

// Environment implements Driver. It gives indices where it can, since some engines cannot read UUIDs, and in bus
// order, since that is nvidia-smi's.
func (*NvidiaSMI) Environment(gpus []*pb.Gpu) map[string]string {
	return map[string]string{cudaVisible: devices(gpus), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
}

// All describes the GPUs that the driver lists.
func (n *NvidiaSMI) All(ctx context.Context) (gpus []*pb.Gpu, err error) {
	var lines [][]string
	for _, fields := range versionedFields {
		asked := slices.Concat([]string{"index", "uuid", "memory.total"}, fields, []string{"name"})
		lines, err = n.query(ctx, "gpu", asked...)
		if errors.Is(err, exec.ErrNotFound) {
			return nil, nil
		}
		if err == nil && len(lines) > 0 || errors.Is(err, errHung) {
			break
		}
	}
	for _, values := range lines {
		if card := parseCard(values); card != nil {
			gpus = append(gpus, card)
		}
	}
	if !slices.ContainsFunc(gpus, (*pb.Gpu).GetSlice) {
		return gpus, err
	}
	listing, err := n.run.ask(ctx, nvidiaSMI, "-L")
	return withSlices(gpus, listing), err
}

// parseCard marks a card in MIG mode as a slice, since no program can have the whole of it.
func parseCard(values []string) *pb.Gpu {
	index, ok := number(values[0])
	if !ok {
		return nil
	}
	card := &pb.Gpu{Index: uint32(index), Uuid: values[1], Driver: values[3], Model: values[len(values)-1]}
	card.Slice = values[4] == "Enabled"
	if total, ok := number(values[2]); ok && !card.Slice {
		card.MemoryMib = &total
	}
	return card
}

// The lines of nvidia-smi -L. A card's slices follow it.
var (
	cardLine  = regexp.MustCompile(`^GPU \d+: .*\(UUID: (\S+)\)`)
	sliceLine = regexp.MustCompile(`^\s+MIG (\S+)\s+Device\s+\d+: \(UUID: (\S+)\)`)
)

type migSlice struct{ profile, uuid string }

// withSlices puts its slices in the place of each card in MIG mode. A pod is shown only its own.
func withSlices(cards []*pb.Gpu, listing string) (gpus []*pb.Gpu) {
	slicesOf := map[string][]migSlice{}
	var cardUUID string
	for line := range strings.Lines(listing) {
		if match := cardLine.FindStringSubmatch(line); match != nil {
			cardUUID = match[1]
		} else if match := sliceLine.FindStringSubmatch(line); match != nil {
			slicesOf[cardUUID] = append(slicesOf[cardUUID], migSlice{profile: match[1], uuid: match[2]})
		}
	}
	for _, card := range cards {
		if card.Slice {
			gpus = append(gpus, sliced(card, slicesOf[card.Uuid])...)
		} else {
			gpus = append(gpus, card)
		}
	}
	return gpus
}

func sliced(card *pb.Gpu, listed []migSlice) (gpus []*pb.Gpu) {
	if len(listed) == 0 {
		listed = []migSlice{{profile: "slice", uuid: card.Uuid}}
	}
	for _, slice := range listed {
		g := proto.CloneOf(card)
		g.Uuid = slice.uuid
		g.CardUuid = card.Uuid
		g.Model += " MIG " + slice.profile
		// To CUDA, the card's index means its first slice.
		if len(listed) > 1 {
			g.Device = slice.uuid
		}
		gpus = append(gpus, g)
	}
	return gpus
}

// onCard returns the GPU that is, or is a slice of, the card that nvidia-smi speaks of. It is nil for none.
func onCard(gpus []*pb.Gpu, cardUUID string) *pb.Gpu {
	for _, g := range gpus {
		if cmp.Or(g.CardUuid, g.Uuid) == cardUUID {
			return g
		}
	}
	return nil
}
