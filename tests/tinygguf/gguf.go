package main

import (
	"encoding/binary"
	"math"
)

const (
	ggufVersion = 3
	alignment   = 32
	tensorF32   = 0
)

// The types of metadata values.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeBool    = 7
	typeString  = 8
	typeArray   = 9
)

// encoder appends values as GGUF has them, little-endian.
type encoder []byte

func (e *encoder) uint32(value int) { *e = binary.LittleEndian.AppendUint32(*e, uint32(value)) }
func (e *encoder) uint64(value int) { *e = binary.LittleEndian.AppendUint64(*e, uint64(value)) }

func (e *encoder) float32s(values ...float32) {
	for _, value := range values {
		*e = binary.LittleEndian.AppendUint32(*e, math.Float32bits(value))
	}
}

func (e *encoder) string(value string) {
	e.uint64(len(value))
	*e = append(*e, value...)
}

func (e *encoder) align() {
	for len(*e)%alignment != 0 {
		*e = append(*e, 0)
	}
}

// metadata is a file's keys and values.
type metadata struct {
	entries encoder
	count   int
}

func (m *metadata) key(name string, valueType int) {
	m.count++
	m.entries.string(name)
	m.entries.uint32(valueType)
}

func (m *metadata) arrayKey(name string, elementType, length int) {
	m.key(name, typeArray)
	m.entries.uint32(elementType)
	m.entries.uint64(length)
}

func (m *metadata) setInt(name string, value int) {
	m.key(name, typeUint32)
	m.entries.uint32(value)
}

func (m *metadata) setFloat(name string, value float32) {
	m.key(name, typeFloat32)
	m.entries.float32s(value)
}

func (m *metadata) setBool(name string, value bool) {
	m.key(name, typeBool)
	var encoded byte
	if value {
		encoded = 1
	}
	m.entries = append(m.entries, encoded)
}

func (m *metadata) setString(name, value string) {
	m.key(name, typeString)
	m.entries.string(value)
}

func (m *metadata) setInts(name string, values []int) {
	m.arrayKey(name, typeInt32, len(values))
	for _, value := range values {
		m.entries.uint32(value)
	}
}

func (m *metadata) setFloats(name string, values []float32) {
	m.arrayKey(name, typeFloat32, len(values))
	m.entries.float32s(values...)
}

func (m *metadata) setStrings(name string, values []string) {
	m.arrayKey(name, typeString, len(values))
	for _, value := range values {
		m.entries.string(value)
	}
}

type tensor struct {
	name string
	// shape has the dimension that varies fastest first: inputs, then outputs.
	shape   []int
	weights []float32
}

func encodeFile(meta *metadata, tensors []tensor) []byte {
	header := encoder("GGUF")
	header.uint32(ggufVersion)
	header.uint64(len(tensors))
	header.uint64(meta.count)
	header = append(header, meta.entries...)
	var data encoder
	for _, t := range tensors {
		header.string(t.name)
		header.uint32(len(t.shape))
		for _, size := range t.shape {
			header.uint64(size)
		}
		header.uint32(tensorF32)
		header.uint64(len(data))
		data.float32s(t.weights...)
		data.align()
	}
	header.align()
	return append(header, data...)
}
