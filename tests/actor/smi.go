package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// testDir is the folder of the test that started this program.
var testDir = os.Getenv("ACTOR_DIR")

// nvidiaSMI prints what the manual documents for two GPUs. A file in the test's folder overrides a field: FIELD for
// both GPUs, and FIELD.INDEX for one.
func nvidiaSMI(args []string) {
	option, fields, _ := strings.Cut(args[0], "=")
	switch option {
	case "-i":
		// As in: -i 0 -pl 450
		setOnGPU(args[1], args[2], args[3])
	case "-L":
		fmt.Printf("GPU 0: NVIDIA H100 80GB HBM3 (UUID: %s)\n  %s\n", uuidOf("0"), override("slices"))
	case "--query-compute-apps":
		fmt.Println(override("apps"))
	case "--query-gpu":
		queryGPUs(fields, args[1:])
	}
}

func queryGPUs(fields string, args []string) {
	flags := flag.NewFlagSet("nvidia-smi", flag.ExitOnError)
	flags.String("format", "", "")
	indices := flags.String("id", "0,1", "")
	loopMs := flags.Int("loop-ms", 0, "")
	if err := flags.Parse(args); err != nil {
		log.Fatal(err)
	}
	for {
		for index := range strings.SplitSeq(*indices, ",") {
			printGPU(index, fields)
		}
		if *loopMs == 0 {
			return
		}
		time.Sleep(time.Duration(*loopMs) * time.Millisecond)
	}
}

// setOnGPU makes a GPU draw all that its limit allows. It forgets a limit without persistence mode.
func setOnGPU(index, option, value string) {
	field := "persistence_mode"
	if option == "-pl" {
		if override("persistence_mode."+index) != "1" {
			return
		}
		field = "power.draw"
	}
	if err := os.WriteFile(filepath.Join(testDir, field+"."+index), []byte(value), 0o644); err != nil {
		log.Fatal(err)
	}
}

func override(name string) string {
	content, err := os.ReadFile(filepath.Join(testDir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Fatal(err)
	}
	return strings.TrimSpace(string(content))
}

// uuidOf differs between tests that run at once, and between a test's hosts, since agents lock a GPU by its UUID.
func uuidOf(index string) string {
	return fmt.Sprintf("GPU-%x-%s", crc32.ChecksumIEEE([]byte(testDir+os.Getenv("ACTOR_HOST"))), index)
}

func printGPU(index, fields string) {
	values := map[string]string{
		"index":                          index,
		"uuid":                           uuidOf(index),
		"timestamp":                      time.Now().Format("2006/01/02 15:04:05.000"),
		"mig.mode.current":               "Disabled",
		"name":                           "NVIDIA H100 80GB HBM3",
		"driver_version":                 "570.86.15",
		"memory.total":                   "81559",
		"memory.used":                    "1",
		"clocks.sm":                      "1980",
		"clocks.mem":                     "[N/A]",
		"clocks_throttle_reasons.active": "0x0000000000000001",
		"temperature.gpu":                "61",
		"power.draw":                     "300.00",
		"power.limit":                    "700.00",
		"utilization.gpu":                "[Not Supported]",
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
