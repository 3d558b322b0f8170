package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A value carries a checksum of itself and its key, since bbolt keeps none:
//
//	checksumMark, CRC-32C in 4 bytes, the content
//
// The values of format 1 have no checksum until they are written again or compacted. None of them starts with the mark,
// and no protobuf message does with any byte that is one bit from it.
const (
	checksumMark = 0x07
	checksumSize = 5
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a value does not match its checksum")
)

func checksum(key, content []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, content)
}

func withChecksum(key, content []byte) []byte {
	value := append(make([]byte, 0, checksumSize+len(content)), checksumMark)
	value = binary.BigEndian.AppendUint32(value, checksum(key, content))
	return append(value, content...)
}

func hasChecksum(value []byte) bool { return len(value) >= checksumSize && value[0] == checksumMark }

// verifiedContent returns the content, which shares the value's memory.
func verifiedContent(key, value []byte) ([]byte, error) {
	if !hasChecksum(value) {
		return value, nil
	}
	content := value[checksumSize:]
	if binary.BigEndian.Uint32(value[1:]) != checksum(key, content) {
		return nil, errChecksum
	}
	return content, nil
}
