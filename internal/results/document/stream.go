package document

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// The lanes are nearly all of a document, which may be hundreds of megabytes. encoding/json holds a whole value's text
// in memory, several times over, so it is given one lane at a time.
const lanesKey = "lanes"

// Encode writes the document as json.Marshal would.
func (d *Document) Encode(to io.Writer) error { return d.encode(to, layout{}) }

// EncodeIndented writes the document as json.MarshalIndent would, and ends the line.
func (d *Document) EncodeIndented(to io.Writer) error {
	return d.encode(to, layout{newline: "\n", indent: "  ", space: " "})
}

// layout is the white space of JSON.
type layout struct{ newline, indent, space string }

func (l layout) marshal(value any, prefix string) ([]byte, error) {
	if l.indent == "" {
		return json.Marshal(value)
	}
	return json.MarshalIndent(value, prefix, l.indent)
}

func (d *Document) encode(to io.Writer, l layout) error {
	rest := *d
	if len(d.Lanes) > 0 {
		rest.Lanes = nil
	}
	encoded, err := l.marshal(&rest, "")
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(to)
	if len(d.Lanes) > 0 {
		// No text can hold this, since its quotes would be escaped, and no map has values that are null.
		key := `"` + lanesKey + `":` + l.space
		before, after, _ := bytes.Cut(encoded, []byte(key+"null"))
		fmt.Fprintf(out, "%s%s", before, key)
		if err := d.encodeLanes(out, l); err != nil {
			return err
		}
		encoded = after
	}
	fmt.Fprintf(out, "%s%s", encoded, l.newline)
	return out.Flush()
}

func (d *Document) encodeLanes(out io.Writer, l layout) error {
	opening := "{"
	prefix := l.indent + l.indent
	for _, name := range slices.Sorted(maps.Keys(d.Lanes)) {
		key, err := json.Marshal(name)
		if err != nil {
			return err
		}
		lane, err := l.marshal(d.Lanes[name], prefix)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s%s%s%s:%s%s", opening, l.newline, prefix, key, l.space, lane); err != nil {
			return err
		}
		opening = ","
	}
	_, err := fmt.Fprint(out, l.newline, l.indent, "}")
	return err
}

// Decode reads a document of any release to the end of its source.
func Decode(from io.Reader) (*Document, error) {
	decoder := json.NewDecoder(from)
	d := &Document{Lanes: map[string]*Lane{}}
	decodeLane := func(name string) error {
		lane := &Lane{}
		d.Lanes[name] = lane
		return decoder.Decode(lane)
	}
	others := map[string]json.RawMessage{}
	if err := eachMember(decoder, func(key string) error {
		if key == lanesKey {
			return eachMember(decoder, decodeLane)
		}
		var value json.RawMessage
		err := decoder.Decode(&value)
		others[key] = value
		return err
	}); err != nil {
		return nil, err
	}
	// A checksum, or a stream's status, comes only with the end.
	if _, err := io.Copy(io.Discard, from); err != nil {
		return nil, err
	}
	rest, err := json.Marshal(others)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(rest, d); err != nil {
		return nil, err
	}
	d.upgrade()
	return d, nil
}

// eachMember calls decodeValue for each key of the object that comes next. It takes null for an empty object.
func eachMember(decoder *json.Decoder, decodeValue func(key string) error) error {
	opening, err := decoder.Token()
	if err != nil || opening == nil {
		return err
	}
	if opening != json.Delim('{') {
		return fmt.Errorf("expected an object, and found %v", opening)
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if err := decodeValue(fmt.Sprint(key)); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
