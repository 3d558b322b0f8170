package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"
)

// amdSMI prints ROCm 7's JSON for two GPUs, which the runtime counts in the other order. The files used_vram and
// process_list in the test's folder override those fields.
func amdSMI(args []string) {
	indices := []string{"0", "1"}
	if at := slices.Index(args, "--gpu"); at >= 0 {
		indices = args[at+1 : len(args)-1]
	}
	var entries []string
	for _, index := range indices {
		entry := []string{`"gpu": ` + index}
		for _, word := range args {
			if section, known := amdSections(index)[word]; known {
				entry = append(entry, section)
			} else if !slices.Contains([]string{"static", "metric", "--gpu", "0", "1", "--json"}, word) {
				log.Fatalf("Parameter %q is invalid.", word)
			}
		}
		entries = append(entries, "{"+strings.Join(entry, ", ")+"}")
	}
	list := "[" + strings.Join(entries, ", ") + "]"
	if args[0] == "static" || args[0] == "metric" {
		list = `{"gpu_data": ` + list + "}"
	}
	fmt.Println(list)
}

// amdSections holds what each command or flag adds to a GPU's entry.
func amdSections(index string) map[string]string {
	quantity := func(name, value, unit string) string {
		return fmt.Sprintf(`%q: {"value": %s, "unit": %q}`, name, value, unit)
	}
	node := map[string]int{"0": 3, "1": 2}[index]
	return map[string]string{
		"list":          fmt.Sprintf(`"uuid": %q, "node_id": %d, "partition_id": 0`, uuidOf(index), node),
		"process":       `"process_list": [` + override("process_list") + "]",
		"--asic":        `"asic": {"market_name": "AMD Instinct MI300X", "asic_serial": "0xA` + index + `"}`,
		"--driver":      `"driver": {"name": "amdgpu", "version": "6.14.14"}`,
		"--vram":        `"vram": {` + quantity("size", "196592", "MB") + "}",
		"--partition":   `"partition": {"accelerator_partition": "SPX"}`,
		"--limit":       `"limit": {` + quantity("socket_power", "750", "W") + "}",
		"--usage":       `"usage": "N/A"`,
		"--power":       `"power": {` + quantity("socket_power", "60"+index, "W") + `, "throttle_status": "N/A"}`,
		"--clock":       `"clock": {"gfx_0": {` + quantity("clk", "2100", "MHz") + "}}",
		"--temperature": `"temperature": {"edge": "N/A", ` + quantity("hotspot", "71", "C") + "}",
		"--mem-usage":   `"mem_usage": {` + quantity("used_vram", cmp.Or(override("used_vram"), "283"), "MB") + "}",
		"--throttle":    `"throttle": {"ppt_violation_status": "ACTIVE"}`,
	}
}
