package blob

import (
	"io"
	"slices"
)

// pieceSize keeps a message far below gRPC's limit.
const pieceSize = 256 << 10

// Sender is an io.Writer that sends what it is given as messages of bounded size.
type Sender func(piece []byte) error

func (send Sender) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, pieceSize) {
		// gRPC may hold on to a message, while callers of Write reuse their buffers.
		if err := send(slices.Clone(piece)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// ReadFrom copies in pieces that make a message of under 32 KiB. Those of io.Copy would make one of just over, for
// which gRPC clears a buffer of 1 MiB on each side.
func (send Sender) ReadFrom(content io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{send}, struct{ io.Reader }{content}, make([]byte, 31<<10))
}

// Receiver is an io.Reader over a stream of messages.
type Receiver[M interface{ GetData() []byte }] struct {
	receive func() (M, error)
	rest    []byte
}

// Receive reads the data of the messages that receive returns, until it returns io.EOF.
func Receive[M interface{ GetData() []byte }](receive func() (M, error)) *Receiver[M] {
	return &Receiver[M]{receive: receive}
}

func (r *Receiver[M]) Read(buffer []byte) (int, error) {
	for len(r.rest) == 0 {
		message, err := r.receive()
		if err != nil {
			return 0, err
		}
		r.rest = message.GetData()
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
