package session

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

const (
	// slotBytes holds a word and its space, so that each is written as one number.
	slotBytes = 8
	// One random byte picks a word.
	slots = 256
)

// wordTable writes random words at a few nanoseconds each, since a turn is built while other streams are timed.
type wordTable struct {
	spelled [slots]uint64
	length  [slots]uint8
}

// fitting returns the words that a table can hold.
func fitting(vocabulary []string) []string {
	words := slices.DeleteFunc(slices.Clone(vocabulary), func(word string) bool { return len(word) >= slotBytes })
	return words[:min(len(words), slots)]
}

func newWordTable(vocabulary []string) *wordTable {
	table := &wordTable{}
	for i := range slots {
		slot := [slotBytes]byte{' '}
		table.length[i] = uint8(1 + copy(slot[1:], vocabulary[i%len(vocabulary)]))
		table.spelled[i] = binary.LittleEndian.Uint64(slot[:])
	}
	return table
}

// append adds n words to text, each after a space.
func (t *wordTable) append(text []byte, random *rand.PCG, n int) []byte {
	end := len(text)
	text = slices.Grow(text, n*slotBytes)[:end+n*slotBytes]
	var picks uint64
	for i := range n {
		if i%8 == 0 {
			picks = random.Uint64()
		}
		binary.LittleEndian.PutUint64(text[end:], t.spelled[uint8(picks)])
		end += int(t.length[uint8(picks)])
		picks >>= 8
	}
	return text[:end]
}
