package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
)

// readSafetensors returns the tensors of a file of bfloat16 weights, under their own names and in that order.
func readSafetensors(path string) ([]tensor, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	headerEnd := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	if err := json.Unmarshal(file[8:headerEnd], &header); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	delete(header, "__metadata__")
	var tensors []tensor
	for _, name := range slices.Sorted(maps.Keys(header)) {
		entry := header[name]
		if entry.Type != "BF16" {
			return nil, fmt.Errorf("%s: %s is %s, and only BF16 can be read", path, name, entry.Type)
		}
		slices.Reverse(entry.Shape)
		weights := widen(file[headerEnd:][entry.Offsets[0]:entry.Offsets[1]])
		tensors = append(tensors, tensor{name: name, shape: entry.Shape, weights: weights})
	}
	return tensors, nil
}

// widen reads bfloat16 values, each of which is the upper half of a float32.
func widen(data []byte) []float32 {
	weights := make([]float32, len(data)/2)
	for i := range weights {
		weights[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
	}
	return weights
}
