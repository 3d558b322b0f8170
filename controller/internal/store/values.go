package store

import (
	"bytes"
	"cmp"
	"fmt"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/upgrade"
)

// Tx is a transaction. It remembers its first failure to write, which fails the Update, and ends at once when it meets
// damage. What is absent reads as nil.
type Tx struct {
	store   *Store
	inner   *bbolt.Tx
	err     error
	written bool
}

func (tx *Tx) check(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *Tx) bucket(name string) *bbolt.Bucket {
	defer tx.abortOnPanic("")
	bucket := tx.inner.Bucket([]byte(name))
	if bucket == nil {
		tx.abort("", fmt.Errorf("it has no %s", name))
	}
	return bucket
}

// putRaw stores a value without a checksum.
func (tx *Tx) putRaw(bucket string, key, value []byte) {
	defer tx.abortOnPanic("")
	tx.written = true
	tx.check(tx.bucket(bucket).Put(key, value))
}

func (tx *Tx) putBytes(bucket string, key, content []byte) {
	tx.putRaw(bucket, key, withChecksum(key, content))
}

func (tx *Tx) put(bucket string, key []byte, message proto.Message) {
	content, err := proto.Marshal(message)
	tx.check(err)
	tx.putBytes(bucket, key, content)
}

func (tx *Tx) remove(bucket string, key []byte) {
	defer tx.abortOnPanic("")
	tx.written = true
	tx.check(tx.bucket(bucket).Delete(key))
}

// entry is a key and its content, copied out of the file.
type entry struct{ key, content []byte }

func (tx *Tx) verified(bucket string, key, value []byte) entry {
	content, err := verifiedContent(key, value)
	if err != nil {
		tx.abort("", fmt.Errorf("among the %s, %w", bucket, err))
	}
	return entry{key: bytes.Clone(key), content: bytes.Clone(content)}
}

func (tx *Tx) getBytes(bucket string, key []byte) []byte {
	defer tx.abortOnPanic("")
	return tx.verified(bucket, key, tx.bucket(bucket).Get(key)).content
}

func (tx *Tx) scan(bucket, prefix string) (entries []entry) {
	defer tx.abortOnPanic("")
	cursor := tx.bucket(bucket).Cursor()
	start := []byte(prefix)
	for key, value := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, value = cursor.Next() {
		entries = append(entries, tx.verified(bucket, key, value))
	}
	return entries
}

// pointer is a message type that can be made with new.
type pointer[T any] interface {
	*T
	proto.Message
}

// decodeValue reads a value as it is in the file.
func decodeValue[T any, P pointer[T]](key, value []byte) (P, error) {
	content, err := verifiedContent(key, value)
	if err != nil {
		return nil, err
	}
	message := P(new(T))
	return message, unmarshal(content, message)
}

// unmarshal reads a message that any release stored.
func unmarshal(content []byte, message proto.Message) error {
	if err := proto.Unmarshal(content, message); err != nil {
		return err
	}
	upgrade.Message(message)
	return nil
}

func decode[T any, P pointer[T]](tx *Tx, bucket string, content []byte) P {
	message := P(new(T))
	if err := unmarshal(content, message); err != nil {
		tx.abort("", fmt.Errorf("among the %s, %w", bucket, err))
	}
	return message
}

func get[T any, P pointer[T]](tx *Tx, bucket string, key []byte) P {
	content := tx.getBytes(bucket, key)
	if content == nil {
		return nil
	}
	return decode[T, P](tx, bucket, content)
}

func getAll[T any, P pointer[T]](tx *Tx, bucket, prefix string) (all []P) {
	for _, found := range tx.scan(bucket, prefix) {
		all = append(all, decode[T, P](tx, bucket, found.content))
	}
	return all
}
