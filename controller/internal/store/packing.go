package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// An analysis may be hundreds of megabytes, so only its packed form is ever whole in memory.

func packFrom(write func(io.Writer) error) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(write(writer), writer.Close())
	return packed.Bytes(), err
}

func unpacking(packed []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(packed)) }

// checkPacked finds damage before anyone has been given a part of the content.
func checkPacked(packed []byte) error {
	content, err := unpacking(packed)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content)
	return err
}

// Buffered keeps what write writes in little memory, to be read as a stored analysis is.
func Buffered(write func(io.Writer) error) (io.Reader, error) {
	packed, err := packFrom(write)
	if err != nil {
		return nil, err
	}
	return unpacking(packed)
}

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}

func pack(content []byte) ([]byte, error) { return packFrom(writing(content)) }

func unpack(packed []byte) ([]byte, error) {
	content, err := unpacking(packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}
