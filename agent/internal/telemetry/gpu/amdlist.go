package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	rocrVisible = "ROCR_VISIBLE_DEVICES"
	hipVisible  = "HIP_VISIBLE_DEVICES"
)

// kfdNodes is where the kernel lists the compute devices. Tests move it.
var kfdNodes = "/sys/class/kfd/kfd/topology/nodes"

// amdCard is a GPU with what the ROCm runtime knows it by.
type amdCard struct {
	*pb.Gpu
	// node orders the runtime's devices, whereas amd-smi's indices go by the bus.
	node   int
	serial uint64
}

// Visible implements Driver. ROCR_VISIBLE_DEVICES chooses first, and then HIP_VISIBLE_DEVICES, or else
// CUDA_VISIBLE_DEVICES, chooses among those.
func (a *AMDSMI) Visible(ctx context.Context) ([]*pb.Gpu, error) {
	masks := inheritedMasks()
	if slices.ContainsFunc(masks, func(name string) bool { return namesNone(os.Getenv(name)) }) {
		return nil, nil
	}
	cards, err := a.list(ctx)
	if err != nil || len(cards) == 0 {
		return nil, err
	}
	for _, name := range masks {
		cards, err = masked(cards, os.Getenv(name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return gpusOf(cards), nil
}

// All describes the GPUs that the driver lists.
func (a *AMDSMI) All(ctx context.Context) ([]*pb.Gpu, error) {
	cards, err := a.list(ctx)
	return gpusOf(cards), err
}

func gpusOf(cards []amdCard) (gpus []*pb.Gpu) {
	for _, card := range cards {
		gpus = append(gpus, card.Gpu)
	}
	return gpus
}

// inheritedMasks names the variables that restrict this process, in the order in which they apply.
func inheritedMasks() []string {
	var masks []string
	rocr, hasROCR := os.LookupEnv(rocrVisible)
	if hasROCR {
		masks = append(masks, rocrVisible)
	}
	for _, name := range []string{hipVisible, cudaVisible} {
		switch value := os.Getenv(name); value {
		case "":
		case rocr:
			// Slurm sets them all to the same, and means one choice.
			return masks
		default:
			return append(masks, name)
		}
	}
	for _, name := range []string{hipVisible, cudaVisible} {
		// With no other word on it, an empty list hides the GPUs as it does NVIDIA's.
		if _, isSet := os.LookupEnv(name); isSet && !hasROCR {
			return []string{name}
		}
	}
	return masks
}

// masked picks cards by their place in the list, or as GPU- and their serial number.
func masked(cards []amdCard, mask string) (picked []amdCard, err error) {
	for name := range strings.SplitSeq(mask, ",") {
		name = strings.TrimSpace(name)
		place, err := strconv.Atoi(name)
		if err != nil {
			place = slices.IndexFunc(cards, func(c amdCard) bool {
				return strings.EqualFold(name, fmt.Sprintf("GPU-%016x", c.serial))
			})
		}
		switch {
		case place < 0 || place >= len(cards):
			return nil, fmt.Errorf("%q is not one of the %d AMD GPUs that it chooses among", name, len(cards))
		case slices.Contains(picked, cards[place]):
			return nil, fmt.Errorf("GPU %s is listed twice", name)
		}
		picked = append(picked, cards[place])
	}
	return picked, nil
}

// Environment implements Driver. The other variables count within ROCR_VISIBLE_DEVICES, so inherited ones would
// now mean other GPUs.
func (*AMDSMI) Environment(gpus []*pb.Gpu) map[string]string {
	places := make([]string, len(gpus))
	for i := range places {
		places[i] = strconv.Itoa(i)
	}
	all := strings.Join(places, ",")
	environment := map[string]string{rocrVisible: devices(gpus), cudaVisible: all}
	for _, name := range []string{hipVisible, "GPU_DEVICE_ORDINAL"} {
		if _, inherited := os.LookupEnv(name); inherited {
			environment[name] = all
		}
	}
	return environment
}

// list returns the cards in the runtime's order.
func (a *AMDSMI) list(ctx context.Context) (cards []amdCard, err error) {
	identities, err := a.query(ctx, "list")
	// An image made for ROCm has the program on any host.
	if errors.Is(err, exec.ErrNotFound) || err != nil && strings.Contains(err.Error(), "not loaded") {
		return nil, nil
	}
	if err != nil || len(identities) == 0 {
		return nil, err
	}
	descriptions, err := a.query(ctx, "static", "--asic", "--driver", "--vram")
	if err != nil {
		return nil, err
	}
	// Where there are no partitions, the flag may be refused.
	partitions, _ := a.query(ctx, "static", "--partition")
	for _, index := range slices.Sorted(maps.Keys(identities)) {
		cards = append(cards, parseAMDCard(index, identities[index], descriptions[index], partitions[index]))
	}
	slices.SortStableFunc(cards, func(a, b amdCard) int { return cmp.Compare(a.node, b.node) })
	for place, card := range cards {
		card.Device = strconv.Itoa(place)
	}
	return cards, nil
}

func parseAMDCard(index uint32, identity, description, partition amdEntry) amdCard {
	card := amdCard{Gpu: &pb.Gpu{
		Vendor: vendorAMD, Index: index, Uuid: identity.text("uuid"),
		Model: cmp.Or(description.text("asic.market_name"), "AMD GPU"), Driver: description.text("driver.version"),
	}}
	if total, known := description.number("vram.size"); known {
		card.MemoryMib = &total
	}
	mode := partition.text("partition.accelerator_partition", "partition.compute_partition")
	// The mode may be unknown where the partition's number is not.
	if number, _ := identity.number("partition_id"); number > 0 || mode != "" && mode != "SPX" {
		card.Slice = true
		card.Model += " " + strings.TrimSpace(mode+" partition")
	}
	if serial, err := strconv.ParseUint(description.text("asic.asic_serial"), 0, 64); err == nil {
		card.serial = serial
	}
	address := identity.text("bdf")
	// The UUID is made from the serial number, which consumer cards lack and a card's partitions share.
	if card.Uuid == "" || card.serial == 0 && description.at("asic.asic_serial") != nil || card.Slice {
		host, _ := os.Hostname()
		card.Uuid = address + "/" + identity.whole("partition_id") + "@" + host
	}
	if node, known := identity.number("node_id"); known {
		card.node = int(node)
	} else {
		card.node = nodeAt(address)
	}
	return card
}

// nodeAt finds a bus address among the kernel's nodes, which amd-smi gives only from ROCm 6.3. It is 0 for none.
func nodeAt(address string) int {
	nodes, _ := os.ReadDir(kfdNodes)
	for _, node := range nodes {
		listed, err := os.ReadFile(filepath.Join(kfdNodes, node.Name(), "properties"))
		if err != nil {
			continue
		}
		properties := map[string]int{}
		for line := range strings.Lines(string(listed)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[name], _ = strconv.Atoi(value)
		}
		// A location is the bus in 8 bits, the device in 5 and the function in 3.
		location := properties["location_id"]
		if address == fmt.Sprintf("%04x:%02x:%02x.%x", properties["domain"], location>>8, location>>3&31, location&7) {
			id, _ := strconv.Atoi(node.Name())
			return id
		}
	}
	return 0
}
