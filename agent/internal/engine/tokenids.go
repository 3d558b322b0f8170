package engine

import (
	"bytes"
	"errors"
	"math"
)

// tokenIDs is read without reflection, since to count a prompt is to read an id for each of its tokens.
type tokenIDs []int32

var errNoIDs = errors.New("not a list of token ids")

// UnmarshalJSON relies on the decoder's having checked that its input is JSON.
func (t *tokenIDs) UnmarshalJSON(list []byte) error {
	if string(list) == "null" {
		return nil
	}
	if list[0] != '[' {
		return errNoIDs
	}
	ids := make(tokenIDs, 0, bytes.Count(list, []byte(","))+1)
	var id int64
	inNumber := false
	for _, b := range list[1:] {
		switch {
		case b >= '0' && b <= '9' && id <= math.MaxInt32:
			id = 10*id + int64(b-'0')
			inNumber = true
		case b != ',' && b != ']' && b > ' ', id > math.MaxInt32:
			return errNoIDs
		case inNumber:
			ids = append(ids, int32(id))
			id = 0
			inNumber = false
		}
	}
	*t = ids
	return nil
}
