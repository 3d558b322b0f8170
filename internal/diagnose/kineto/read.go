package kineto

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"

	"github.com/go-faster/jx"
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
	maxNameBytes    = 4 << 10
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
		in: in, json: jx.Decode(in, bufferBytes), seed: maphash.MakeSeed(),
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
	json *jx.Decoder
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
	// The decoder wraps an error once for each level.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	_, isLimit := errors.AsType[limitError](err)
	switch {
	case isLimit:
		return err
	case r.in.err != nil && !errors.Is(r.in.err, io.EOF):
		return cutIfEnded(r.in.err)
	case r.in.total == 0:
		return fmt.Errorf("%w: it is empty", ErrForeign)
	case r.in.err != nil:
		return ErrCut
	case !r.inEvents:
		return fmt.Errorf("%w, which is JSON with a list of traceEvents", ErrForeign)
	}
	return fmt.Errorf("the trace is damaged after %s: %w", text.Count(r.events, "event"), err)
}

func (r *reader) file() error {
	var err error
	if r.json.Next() == jx.Array {
		err = r.list()
	} else {
		err = r.json.ObjBytes(r.topField)
	}
	switch {
	case err != nil:
		return err
	case !r.inEvents:
		return ErrForeign
	}
	// Reading on to the end also checks gzip's checksum.
	if r.json.Next() != jx.Invalid || !errors.Is(r.in.err, io.EOF) {
		return errors.New("more follows its end")
	}
	return nil
}

func (r *reader) topField(d *jx.Decoder, key []byte) error {
	if string(key) != "traceEvents" {
		return d.Skip()
	}
	r.inEvents = true
	return r.list()
}

func (r *reader) list() error {
	field := r.field
	err := r.json.Arr(func(d *jx.Decoder) error {
		r.in.eventStart = r.in.total
		r.event = event{start: math.NaN(), duration: math.NaN()}
		r.name = r.name[:0]
		if err := d.ObjBytes(field); err != nil {
			return err
		}
		r.inEvents = true
		r.events++
		return r.keep()
	})
	r.in.eventStart = r.in.total
	return err
}

func (r *reader) field(d *jx.Decoder, key []byte) (err error) {
	var value []byte
	switch string(key) {
	case "ph":
		value, err = r.word()
		r.event.complete = string(value) == "X"
	case "cat":
		value, err = r.word()
		r.event.category = categoryOf(value)
	case "name":
		value, err = r.word()
		r.name = append(r.name[:0], value[:min(len(value), maxNameBytes)]...)
	case "pid":
		r.event.thread.process, err = r.id()
	case "tid":
		r.event.thread.id, err = r.id()
	case "ts":
		r.event.start, err = r.number()
	case "dur":
		r.event.duration, err = r.number()
	case "args":
		err = r.arguments()
	default:
		err = d.Skip()
	}
	return err
}

// word is a string, or nothing for any other value.
func (r *reader) word() ([]byte, error) {
	if r.json.Next() != jx.String {
		return nil, r.json.Skip()
	}
	return r.json.StrBytes()
}

// number is NaN for any other value, which matters only in an event that is kept.
func (r *reader) number() (float64, error) {
	if r.json.Next() != jx.Number {
		return math.NaN(), r.json.Skip()
	}
	return r.json.Float64()
}

func (r *reader) id() (uint64, error) {
	if r.json.Next() == jx.String {
		name, err := r.json.StrBytes()
		return maphash.Bytes(r.seed, name), err
	}
	number, err := r.number()
	return math.Float64bits(number), err
}

func (r *reader) arguments() error {
	if r.event.category == operator || r.json.Next() != jx.Object {
		return r.json.Skip()
	}
	return r.json.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if string(key) != "correlation" {
			return d.Skip()
		}
		id, err := r.number()
		if id > 0 && id < math.MaxInt64 {
			r.event.correlation = uint64(id)
		}
		return err
	})
}

// keep files the event that has been read, if it is one that matters.
func (r *reader) keep() (err error) {
	e := &r.event
	if !e.complete || e.category == ignored {
		return nil
	}
	if !(math.Abs(e.start) < maxMicroseconds && math.Abs(e.duration) < maxMicroseconds) {
		return errors.New("the ts or dur of that event is not a number of microseconds")
	}
	// An operator that was still running when the profiler stopped has a negative duration.
	s := span{start: nanoseconds(e.start), duration: max(0, nanoseconds(e.duration)), link: e.correlation}
	switch {
	case e.category == annotation, bytes.HasPrefix(r.name, []byte(profilerStep)):
		return r.keepMark(s)
	case e.category == gpuLaunch:
		r.launches.add(s)
	case e.category == gpuWork:
		s.name, err = r.internName()
		r.kernels.add(s)
		r.operators = spans{}
	case r.kernels.count == 0:
		err = r.keepOperator(s)
	}
	if r.operators.bytes+r.kernels.bytes+r.launches.bytes > maxSpanBytes {
		return pastLimit("about %d million operations", maxSpanBytes/10>>20)
	}
	return err
}

// nanoseconds takes the whole part apart, since a product with it would lose the fraction.
func nanoseconds(microseconds float64) int64 {
	whole, fraction := math.Modf(microseconds)
	return int64(whole)*1000 + int64(math.Round(fraction*1000))
}

func (r *reader) keepMark(s span) error {
	m, isStep := markOf(r.name)
	if !isStep {
		return nil
	}
	if len(r.marks) == maxSteps {
		return pastLimit("%d steps", maxSteps)
	}
	m.start = s.start
	m.end = s.end()
	m.process = r.event.thread.process
	r.marks = append(r.marks, m)
	return nil
}

func (r *reader) keepOperator(s span) (err error) {
	index, known := r.threadIndex[r.event.thread]
	if !known {
		if len(r.threadIndex) == maxThreads {
			return pastLimit("%d threads", maxThreads)
		}
		index = uint32(len(r.threadIndex))
		r.threadIndex[r.event.thread] = index
	}
	s.link = uint64(index)
	s.name, err = r.internName()
	r.operators.add(s)
	return err
}

func (r *reader) internName() (uint32, error) {
	if index, known := r.nameIndex[string(r.name)]; known {
		return index, nil
	}
	r.nameBytes += len(r.name)
	if len(r.names) == maxNames || r.nameBytes > maxAllNameBytes {
		return 0, pastLimit("%d names of operations, or %d MiB of them", maxNames, maxAllNameBytes>>20)
	}
	name := string(r.name)
	index := uint32(len(r.names))
	r.nameIndex[name] = index
	r.names = append(r.names, cmp.Or(name, "(unnamed)"))
	return index, nil
}
