package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A value is sealed with a checksum of itself and its key, since bbolt keeps none:
//
//	sealMark, CRC-32C in 4 bytes, the content
//
// The values of format 1 have no seal until they are written again or compacted. None of them starts with the mark,
// and no protobuf message does with any byte that is one bit from it.
const (
	sealMark = 0x07
	sealSize = 5
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a value does not match its checksum")
)

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, content)
}

func seal(key, content []byte) []byte {
	value := append(make([]byte, 0, sealSize+len(content)), sealMark)
	value = binary.BigEndian.AppendUint32(value, checksum(key, content))
	return append(value, content...)
}

func isSealed(value []byte) bool { return len(value) >= sealSize && value[0] == sealMark }

// unseal returns the content, which shares the value's memory.
func unseal(key, value []byte) ([]byte, error) {
	if !isSealed(value) {
		return value, nil
	}
	content := value[sealSize:]
	if binary.BigEndian.Uint32(value[1:]) != checksum(key, content) {
		return nil, errChecksum
	}
	return content, nil
}
