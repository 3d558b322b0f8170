package gpu

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
)

// amdEntry is what amd-smi says of one GPU. Any value may be "N/A", and so may a whole section.
type amdEntry struct{ *fastjson.Value }

// jsonStart passes over the warnings that amd-smi prints first.
var jsonStart = regexp.MustCompile(`(?m)^(\{|\[\s*[{\]])`)

// query returns the entries of a command by the GPUs' indices.
func (a *AMDSMI) query(ctx context.Context, args ...string) (map[uint32]amdEntry, error) {
	output, err := a.run.ask(ctx, amdSMI, append(args, "--json")...)
	if err != nil {
		return nil, err
	}
	entries, understood := parseAMDEntries(output)
	if !understood {
		return nil, fmt.Errorf("%s %s: expected a JSON entry for each GPU, found %q",
			amdSMI, args[0], text.Clip(strings.TrimSpace(output), 300))
	}
	return entries, nil
}

// parseAMDEntries reads ROCm 6's list, and ROCm 7's object that holds it.
func parseAMDEntries(output string) (entries map[uint32]amdEntry, understood bool) {
	start := jsonStart.FindStringIndex(output)
	var printed json.RawMessage
	if start == nil || json.NewDecoder(strings.NewReader(output[start[0]:])).Decode(&printed) != nil {
		return nil, false
	}
	whole, err := fastjson.ParseBytes(printed)
	if err != nil {
		return nil, false
	}
	if whole.Exists("gpu_data") {
		whole = whole.Get("gpu_data")
	}
	listed, err := whole.Array()
	entries = map[uint32]amdEntry{}
	for _, value := range listed {
		// A host with AMD's CPU driver has entries for its processors too.
		if index, isGPU := (amdEntry{value}).number("gpu"); isGPU {
			entries[uint32(index)] = amdEntry{value}
		}
	}
	return entries, err == nil
}

func (e amdEntry) at(path string) *fastjson.Value { return e.Get(strings.Split(path, ".")...) }

// text returns the first of the dotted paths that has a known value, or "".
func (e amdEntry) text(paths ...string) string {
	for _, path := range paths {
		if value := string(e.at(path).GetStringBytes()); value != "" && value != "N/A" {
			return value
		}
	}
	return ""
}

var mebibytesIn = map[string]float64{"B": 1.0 / (1 << 20), "KB": 1.0 / (1 << 10), "GB": 1 << 10}

// number reads the first of the dotted paths that is a number, bare or as {value, unit}. Memory is given in MiB, which
// amd-smi calls MB.
func (e amdEntry) number(paths ...string) (float64, bool) {
	for _, path := range paths {
		value := e.at(path)
		if value.Exists("value") {
			value = value.Get("value")
		}
		if value == nil || value.Type() != fastjson.TypeNumber {
			continue
		}
		if scale, isMemory := mebibytesIn[e.text(path+".unit")]; isMemory {
			return value.GetFloat64() * scale, true
		}
		return value.GetFloat64(), true
	}
	return 0, false
}

func (e amdEntry) whole(path string) string {
	value, known := e.number(path)
	if !known {
		return ""
	}
	return strconv.Itoa(int(value))
}
