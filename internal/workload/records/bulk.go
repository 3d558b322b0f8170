package records

import (
	"bytes"
	"strconv"
)

// MaxBulkBytes is the limit on one JSON record of a file that has a Bulk field.
const MaxBulkBytes = 128 << 20

// maxDigits is the most of a number that is sure to fit 64 bits.
const maxDigits = 19

func (f File) maxBytes() int {
	if f.Bulk != "" {
		return MaxBulkBytes
	}
	return MaxBytes
}

// quoteBulk rewrites "ids": [1,2] as "ids": "1 2", in place. A list that holds anything but digits stays as it is.
func (f File) quoteBulk(record []byte) {
	if f.Bulk == "" {
		return
	}
	key := []byte(strconv.Quote(f.Bulk) + ":")
	for {
		_, rest, found := bytes.Cut(record, key)
		if !found {
			return
		}
		record = bytes.TrimLeft(rest, " \t\r\n")
		list := record[:plainListLength(record)]
		for i, b := range list {
			if !isDigit(b) {
				list[i] = ' '
			}
		}
		if len(list) > 0 {
			list[0], list[len(list)-1] = '"', '"'
		}
	}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// plainListLength returns the length of the list of whole numbers with which some JSON starts, or 0.
func plainListLength(source []byte) int {
	if !bytes.HasPrefix(source, []byte("[")) {
		return 0
	}
	digits := 0
	for i, b := range source[1:] {
		switch {
		case isDigit(b) && digits < maxDigits:
			digits++
		case b == ']':
			return i + 2
		case b == ',' || b == ' ' || b == '\n' || b == '\r' || b == '\t':
			digits = 0
		default:
			return 0
		}
	}
	return 0
}

// BulkNumbers reads what a list in a Bulk field has become, and reports whether the text is that.
func BulkNumbers(text []byte) (numbers []uint64, isBulk bool) {
	numbers = make([]uint64, 0, bytes.Count(text, []byte(" "))/2+1)
	inNumber := false
	for _, b := range text {
		if b != ' ' && !isDigit(b) {
			return nil, false
		}
		if b != ' ' && !inNumber {
			numbers = append(numbers, 0)
		}
		if inNumber = b != ' '; inNumber {
			numbers[len(numbers)-1] = numbers[len(numbers)-1]*10 + uint64(b-'0')
		}
	}
	return numbers, text != nil
}
