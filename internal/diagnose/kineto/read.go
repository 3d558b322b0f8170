package kineto

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/orchestrator/orchestrator/internal/text"
)

// The limits on a trace. Together they keep reading one under 200 MB.
const (
	maxBytes = 16 << 30
	// A trace shrinks to about a twentieth, and a run of one character to a thousandth.
	maxExpansion    = 500
	expansionLeeway = 64 << 20
	maxEventBytes   = 8 << 20
	maxNames        = 20_000
	maxAllNameBytes = 8 << 20
	maxThreads      = 10_000
	maxSteps        = 200_000
	maxSpanBytes    = 112 << 20
	maxSums         = 200_000
	// maxMicroseconds leaves room to add two times in nanoseconds.
	maxMicroseconds = 4e15
)

const bufferBytes = 256 << 10

// limitError is for a trace that may be sound, and is too large.
type limitError struct{ limit string }

func (e limitError) Error() string { return "the trace is past the limit of " + e.limit }

func pastLimit(format string, args ...any) error { return limitError{fmt.Sprintf(format, args...)} }

// Read sums up a trace, plain or gzipped.
func Read(file io.Reader) (*Trace, error) {
	in, err := open(file)
	if err != nil {
		return nil, cutIfEnded(err)
	}
	r := &reader{
		in: in, seed: maphash.MakeSeed(),
		json:      jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		nameIndex: map[string]uint32{}, threadIndex: map[thread]uint32{},
	}
	if err := r.file(); err != nil {
		return nil, r.describe(err)
	}
	return r.sum()
}

func cutIfEnded(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return err
}

// input holds a file to the limits, since the decoder would take in a string of any length.
type input struct {
	file *countingReader
	text io.Reader
	// total counts the bytes of text, and eventStart those before the event that is being read.
	total, eventStart int64
	// err is the first failure, or the end.
	err error
}

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(into []byte) (int, error) {
	n, err := c.Reader.Read(into)
	c.count += int64(n)
	return n, err
}

func open(file io.Reader) (*input, error) {
	counted := &countingReader{Reader: file}
	buffered := bufio.NewReaderSize(counted, bufferBytes)
	var content io.Reader = buffered
	// A file that cannot be read fails again below.
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		content = unpacked
	}
	return &input{file: counted, text: text.Decode(content)}, nil
}

func (in *input) Read(into []byte) (n int, err error) {
	switch {
	case in.err != nil:
	case in.total > maxBytes:
		in.err = pastLimit("%d GiB", maxBytes>>30)
	case in.total > maxExpansion*in.file.count+expansionLeeway:
		in.err = pastLimit("%d times its packed size", maxExpansion)
	case in.total-in.eventStart > maxEventBytes:
		in.err = pastLimit("%d MiB for one event", maxEventBytes>>20)
	default:
		n, in.err = io.ReadAtLeast(in.text, into, 1)
		in.total += int64(n)
	}
	return n, in.err
}

// thread holds the hashes of a pid and a tid, each of which may be a number or a string.
type thread struct{ process, id uint64 }

// event is what is read of one.
type event struct {
	complete bool
	category category
	thread   thread
	// start and duration are in microseconds, whatever the file's displayTimeUnit.
	start, duration float64
	correlation     uint64
}

type category int

const (
	ignored category = iota
	operator
	annotation
	gpuWork
	gpuLaunch
)

// categoryOf also knows the names that PyTorch used before 1.13.
func categoryOf(name []byte) category {
	switch string(name) {
	case "cpu_op", "Operator":
		return operator
	case "user_annotation":
		return annotation
	case "kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset":
		return gpuWork
	case "cuda_runtime", "cuda_driver", "xpu_runtime", "Runtime":
		return gpuLaunch
	}
	return ignored
}

type reader struct {
	in   *input
	json *jsontext.Decoder
	seed maphash.Seed
	// inEvents is set once the list of events has begun, and events counts them.
	inEvents bool
	events   int
	// event and name are those being read.
	event event
	name  []byte

	names       []string
	nameIndex   map[string]uint32
	nameBytes   int
	threadIndex map[thread]uint32

	marks                        []mark
	operators, kernels, launches spans
}

// describe prefers what happened to the file to what the decoder made of that.
func (r *reader) describe(err error) error {
	_, isLimit := errors.AsType[limitError](err)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case r.in.err != nil && !errors.Is(r.in.err, io.EOF):
		return cutIfEnded(r.in.err)
	case isLimit:
		return err
	case r.in.total == 0:
		return fmt.Errorf("%w: it is empty", ErrCut)
	case errors.Is(cutIfEnded(err), ErrCut):
		return ErrCut
	case !r.inEvents:
		return fmt.Errorf("%w, which is JSON with a list of traceEvents", ErrForeign)
	case isSyntax:
		err = syntax.Err
	}
	return fmt.Errorf("the trace is damaged after %s: %w", text.Count(r.events, "event"), err)
}

func (r *reader) file() error {
	var err error
	if r.json.PeekKind() == '[' {
		err = r.list()
	} else {
		err = r.members('{', r.topField)
	}
	switch {
	case err != nil:
		return err
	case !r.inEvents:
		return ErrForeign
	}
	// Reading on to the end also checks gzip's checksum.
	if _, err := r.json.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

// members reads an object or a list, and calls next for each of its members.
func (r *reader) members(opening jsontext.Kind, next func() error) error {
	token, err := r.json.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != opening {
		return fmt.Errorf("expected %s, found %s", opening, token.Kind())
	}
	for kind := r.json.PeekKind(); kind != '}' && kind != ']'; kind = r.json.PeekKind() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = r.json.ReadToken()
	return err
}

func (r *reader) topField() error {
	key, err := r.json.ReadValue()
	switch {
	case err != nil:
		return err
	case string(key) != `"traceEvents"`:
		return r.json.SkipValue()
	}
	r.inEvents = true
	return r.list()
}

func (r *reader) list() error {
	return r.members('[', func() error {
		r.event = event{start: math.NaN(), duration: math.NaN()}
		r.name = r.name[:0]
		if err := r.members('{', r.field); err != nil {
			return err
		}
		r.in.eventStart = r.in.total
		r.inEvents = true
		r.events++
		return r.keep()
	})
}

// field compares texts with their quotes on, and so allocates nothing. Garbage would double the memory that it takes.
func (r *reader) field() error {
	key, err := r.json.ReadValue()
	if err != nil {
		return err
	}
	var value jsontext.Value
	switch string(key) {
	case `"ph"`:
		value, err = r.json.ReadValue()
		r.event.complete = string(value) == `"X"`
	case `"cat"`:
		value, err = r.json.ReadValue()
		r.event.category = categoryOf(bytes.Trim(value, `"`))
	case `"name"`:
		value, err = r.json.ReadValue()
		// Invalid UTF-8 is replaced, and a name that is no text stays empty.
		r.name, _ = jsontext.AppendUnquote(r.name[:0], value)
	case `"pid"`:
		r.event.thread.process, err = r.id()
	case `"tid"`:
		r.event.thread.id, err = r.id()
	case `"ts"`:
		r.event.start, err = r.number()
	case `"dur"`:
		r.event.duration, err = r.number()
	case `"args"`:
		err = r.arguments()
	default:
		_, err = r.json.ReadValue()
	}
	return err
}

// number is NaN for any other value, which matters only in an event that is kept.
func (r *reader) number() (float64, error) {
	value, err := r.json.ReadValue()
	number, notNumber := strconv.ParseFloat(string(value), 64)
	if notNumber != nil {
		return math.NaN(), err
	}
	return number, err
}

func (r *reader) id() (uint64, error) {
	value, err := r.json.ReadValue()
	return maphash.Bytes(r.seed, value), err
}

func (r *reader) arguments() error {
	if r.event.category == operator || r.json.PeekKind() != '{' {
		_, err := r.json.ReadValue()
		return err
	}
	return r.members('{', func() error {
		key, err := r.json.ReadValue()
		if err != nil {
			return err
		}
		if string(key) != `"correlation"` {
			_, err := r.json.ReadValue()
			return err
		}
		id, err := r.number()
		if id > 0 && id < math.MaxInt64 {
			r.event.correlation = uint64(id)
		}
		return err
	})
}
