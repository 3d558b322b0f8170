package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// answering stands in for amd-smi. It prints the answer whose key starts the arguments, and refuses any others.
func answering(answers map[string]string) *AMDSMI {
	return &AMDSMI{run: func(_ context.Context, args ...string) (string, error) {
		for start, answer := range answers {
			if strings.HasPrefix(strings.Join(args, " "), start) {
				return answer, nil
			}
		}
		return "", errors.New("exit status 2")
	}}
}

// threeCards has the runtime count amd-smi's GPUs 2, 0 and 1 as 0, 1 and 2.
func threeCards() map[string]string {
	const description = `{"gpu": %d, "asic": {"market_name": "AMD Instinct MI300X", "asic_serial": "0xA%[1]d"},
		"driver": {"name": "amdgpu", "version": "6.12.12"}, "vram": {"size": {"value": 196592, "unit": "MB"}}}`
	return map[string]string{
		"list": `[{"gpu": 0, "bdf": "0000:0c:00.0", "uuid": "aa", "node_id": 3, "partition_id": 0},
			{"gpu": 1, "bdf": "0000:22:00.0", "uuid": "bb", "node_id": 10, "partition_id": 0},
			{"gpu": 2, "bdf": "0001:38:00.0", "uuid": "cc", "node_id": 2, "partition_id": 0}]`,
		"static --asic": "WARNING: User is missing the following required groups: [render]\n" + `{"gpu_data": [` +
			fmt.Sprintf(description, 0) + "," + fmt.Sprintf(description, 1) + "," + fmt.Sprintf(description, 2) + "]}",
	}
}

func TestWhichOfAMDsGPUsAreVisible(t *testing.T) {
	// Each gives amd-smi's indices, and then what a server's environment says.
	for inherited, want := range map[string]string{
		"":                          "2,0,1 ROCR=0,1,2 CUDA=0,1,2 HIP=",
		"ROCR=1":                    "0 ROCR=1 CUDA=0 HIP=",
		"ROCR=GPU-00000000000000a1": "1 ROCR=2 CUDA=0 HIP=",
		"HIP=2":                     "1 ROCR=2 CUDA=0 HIP=0",
		"CUDA=2,0":                  "1,2 ROCR=2,0 CUDA=0,1 HIP=",
		"HIP=1 CUDA=2":              "0 ROCR=1 CUDA=0 HIP=0",
		"ROCR=1,2 HIP=1":            "1 ROCR=2 CUDA=0 HIP=0",
		"ROCR=1,2 CUDA=1,2":         "0,1 ROCR=1,2 CUDA=0,1 HIP=",
		"ROCR=2 CUDA=":              "1 ROCR=2 CUDA=0 HIP=",
		"HIP=2 CUDA=":               "1 ROCR=2 CUDA=0 HIP=0",
		"CUDA=":                     " ROCR= CUDA= HIP=",
		"ROCR= CUDA=1":              " ROCR= CUDA= HIP=",
		"HIP=-1":                    " ROCR= CUDA= HIP=",
		"ROCR=1 HIP=2":              `HIP_VISIBLE_DEVICES: "2" is not one of the 1 AMD GPUs that it chooses among`,
		"ROCR=0,0":                  "ROCR_VISIBLE_DEVICES: GPU 0 is listed twice",
	} {
		inherit(t, inherited)
		driver := answering(threeCards())
		gpus, err := driver.Visible(t.Context())
		set := driver.Environment(gpus)
		got := fmt.Sprintf("%s ROCR=%s CUDA=%s HIP=%s",
			Indices(gpus), set[rocrVisible], set[cudaVisible], set[hipVisible])
		if err != nil {
			got = err.Error()
		}
		Equal(t, inherited, got, want)
	}
}

func TestBeforeROCm63TheKernelGivesTheRuntimesOrder(t *testing.T) {
	inherit(t, "")
	whole := kfdNodes
	kfdNodes = t.TempDir()
	t.Cleanup(func() { kfdNodes = whole })
	for node, properties := range map[string]string{
		"0":  "location_id 0\ndomain 0\n",
		"2":  "location_id 14336\ndomain 1\n",
		"3":  "location_id 3072\ndomain 0\n",
		"10": "location_id 8704\ndomain 0\n",
	} {
		Must(t, os.Mkdir(filepath.Join(kfdNodes, node), 0o700))
		Must(t, os.WriteFile(filepath.Join(kfdNodes, node, "properties"), []byte(properties), 0o600))
	}
	answers := threeCards()
	answers["list"] = strings.ReplaceAll(answers["list"], "node_id", "other")
	gpus, err := answering(answers).Visible(t.Context())
	Must(t, err)
	Equal(t, "indices", Indices(gpus), "2,0,1")
}

func TestAMDsCardsAreDescribed(t *testing.T) {
	inherit(t, "")
	host, err := os.Hostname()
	Must(t, err)
	answers := threeCards()
	answers["static --asic"] = strings.Replace(answers["static --asic"], `"0xA1"`, `"N/A"`, 1)
	answers["static --partition"] = `[{"gpu": 0, "partition": {"compute_partition": "SPX"}},
		{"gpu": 1, "partition": "N/A"}, {"gpu": 2, "partition": {"accelerator_partition": "CPX"}}]`
	gpus, err := answering(answers).Visible(t.Context())
	Must(t, err)
	for i, want := range []string{
		"0001:38:00.0/0@" + host + ", AMD Instinct MI300X CPX partition, 6.12.12, 196592, true",
		"aa, AMD Instinct MI300X, 6.12.12, 196592, false",
		"0000:22:00.0/0@" + host + ", AMD Instinct MI300X, 6.12.12, 196592, false",
	} {
		g := gpus[i]
		Equal(t, "a card", fmt.Sprintf("%s, %s, %s, %g, %t", g.Uuid, g.Model, g.Driver, *g.MemoryMib, g.Slice), want)
	}
}

func TestAPartitionIsKnownByItsNumberToo(t *testing.T) {
	inherit(t, "ROCR=0")
	answers := threeCards()
	answers["list"] = strings.ReplaceAll(answers["list"], `"partition_id": 0`, `"partition_id": 1`)
	gpus, err := answering(answers).Visible(t.Context())
	Must(t, err)
	Equal(t, "the partition", fmt.Sprint(gpus[0].Model, ", ", gpus[0].Slice), "AMD Instinct MI300X partition, true")
}

func TestAHostWithoutAMDsDriverHasNoGPUs(t *testing.T) {
	inherit(t, "")
	for _, c := range []struct {
		output string
		err    error
		want   string
	}{
		{"", exec.ErrNotFound, "<nil>"},
		{"", errors.New("ERROR:root:Driver not loaded (amdgpu not found in modules)"), "<nil>"},
		{"[]", nil, "<nil>"},
		{"", errors.New("Permission denied"), "amd-smi: Permission denied"},
		{`{"error": "no access", "code": -3}`, nil, "amd-smi list: expected a JSON entry for each GPU"},
	} {
		driver := &AMDSMI{run: func(context.Context, ...string) (string, error) { return c.output, c.err }}
		gpus, err := driver.Visible(t.Context())
		Equal(t, "GPUs", len(gpus), 0)
		Says(t, fmt.Sprint(err), c.want)
	}
}

func TestAMDsReadings(t *testing.T) {
	const metrics = `{"gpu": 0, "usage": {"gfx_activity": {"value": 88, "unit": "%"}},
		"power": {"socket_power": {"value": 640, "unit": "W"}, "throttle_status": "N/A"},
		"clock": {"gfx_0": {"clk": {"value": 2100, "unit": "MHz"}}, "mem_0": {"clk": "N/A"}},
		"temperature": {"edge": "N/A", "hotspot": {"value": 71, "unit": "C"}},
		"mem_usage": {"used_vram": {"value": 150000, "unit": "MB"}}}`
	all := map[Gauge]float64{
		SMClock: 2100, Temperature: 71, Power: 640, PowerLimit: 750, MemoryUsed: 150000, Utilization: 88,
	}
	for name, c := range map[string]struct {
		answers    map[string]string
		slice      bool
		gauges     map[Gauge]float64
		throttling string
	}{
		"ROCm 6": {map[string]string{
			"metric --usage": "[" + metrics + "]",
			"static --limit": `[{"gpu": 0, "limit": {"socket_power": {"value": 750, "unit": "W"}}}]`,
		}, false, all, "false []"},
		"ROCm 7": {map[string]string{
			"metric --usage": `{"gpu_data": [` + metrics + "]}",
			"static --limit": `{"gpu_data": [{"gpu": 0, "limit": {"ppt0": {"socket_power_limit": {"value": 750}}}}]}`,
			"metric --throttle": `{"gpu_data": [{"gpu": 0, "throttle": {"ppt_violation_status": "ACTIVE",
				"prochot_violation_status": "NOT ACTIVE", "hbm_thermal_violation_status": "N/A"}}]}`,
		}, false, all, "true [ppt]"},
		"whole sections unknown": {map[string]string{
			"metric --usage": `[{"gpu": 0, "usage": "N/A", "clock": "N/A", "power": {"throttle_status": "THROTTLED"}}]`,
		}, false, nil, "true [unspecified]"},
		"a partition": {map[string]string{"metric --usage": "[" + metrics + "]"}, true,
			map[Gauge]float64{SMClock: 2100, Temperature: 71, MemoryUsed: 150000, Utilization: 88}, "false []"},
	} {
		readings, err := answering(c.answers).read(t.Context(), []*pb.Gpu{{Slice: c.slice}}, true)
		Must(t, err)
		Equal(t, name, fmt.Sprint(readings[0].Gauges), fmt.Sprint(c.gauges))
		Equal(t, name, fmt.Sprint(readings[0].ThrottleKnown, readings[0].ThrottleReasons), c.throttling)
	}
}

func TestAMDsProcesses(t *testing.T) {
	const info = `"process_info": {"name": "python3", "pid": %d,
		"memory_usage": {"vram_mem": {"value": %d, "unit": "B"}}}`
	user, bystander := fmt.Sprintf(info, 7, 3<<30), fmt.Sprintf(info, 8, 0)
	for entry, want := range map[string]string{
		`"process_list": [{` + user + "}, {" + bystander + "}]": "[{aa 7 python3 3072}]",
		user: "[{aa 7 python3 3072}]",
		`"process_list": [{"process_info": "No running processes detected"}]`: "[]",
	} {
		driver := answering(map[string]string{"process --gpu 1 --json": `[{"gpu": 1, ` + entry + "}]"})
		processes, err := driver.Processes(t.Context(), []*pb.Gpu{{Index: 1, Uuid: "aa"}})
		Must(t, err)
		Equal(t, entry, fmt.Sprint(processes), want)
	}
}
