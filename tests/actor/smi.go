package main

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// nvidiaSMI prints what the manual documents for two GPUs. A file beside the program, named after a field, overrides it.
func nvidiaSMI(args []string) {
	dir := os.Getenv("ACTOR_DIR")
	override := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return strings.TrimSpace(string(content))
	}
	switch kind, fields, _ := strings.Cut(args[0], "="); kind {
	case "-i":
		if err := os.WriteFile(filepath.Join(dir, "power.draw."+args[1]), []byte(args[3]), 0o644); err != nil {
			log.Fatal(err)
		}
	case "--query-compute-apps":
		fmt.Println(override("apps"))
	case "--query-gpu":
		for _, index := range []string{"0", "1"} {
			values := map[string]string{
				"index": index, "uuid": fmt.Sprintf("GPU-%x-%s", crc32.ChecksumIEEE([]byte(dir)), index), "driver_version": "570.86.15",
				"memory.total": "81559", "name": "NVIDIA H100 80GB HBM3", "clocks.sm": "1980", "clocks.mem": "[N/A]", "temperature.gpu": "61",
				"power.draw": "300.00", "power.limit": "700.00", "memory.used": "1", "utilization.gpu": "[Not Supported]",
				"clocks_throttle_reasons.active": "0x0000000000000001",
			}
			var line []string
			for field := range strings.SplitSeq(fields, ",") {
				if values[field] == "" {
					fmt.Printf("Field %q is not a valid field to query.\n", field)
					os.Exit(2)
				}
				line = append(line, cmp.Or(override(field+"."+index), override(field), values[field]))
			}
			fmt.Println(strings.Join(line, ", "))
		}
	}
}
